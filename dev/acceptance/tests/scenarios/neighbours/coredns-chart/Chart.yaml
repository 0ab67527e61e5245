apiVersion: v2
name: coredns
version: 1.0.0
