//! What a contained process can reach, and how it is started and ended.

mod backends;
mod confinement;
mod containment;
mod dependencies;
mod home_folder;
mod jobs;
mod model_network;
#[cfg(target_os = "linux")]
mod no_namespaces;
mod pipelines;
mod private_files;
mod work_folder;
