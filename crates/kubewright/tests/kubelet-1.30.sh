#!/bin/sh
echo Kubernetes v1.30.3
