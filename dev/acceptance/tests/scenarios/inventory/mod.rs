//! A whole cluster from one file, from a machine outside it.

mod access;
mod adoption;
mod life;
mod manifests;
mod site;
