//! What a contained process can reach, and how it is started and ended.

mod backends;
mod confinement;
mod containment;
mod dependencies;
mod home_folder;
mod jobs;
mod pipelines;
mod private_files;
