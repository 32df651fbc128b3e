//! Tells a local disk from one that other hosts may share.

use std::path::Path;

/// The numbers by which Linux names the file systems that no other host can write: ext2 to ext4,
/// XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs.
#[cfg(target_os = "linux")]
const LOCAL_FILE_SYSTEMS: [u32; 8] = [
    0xEF53,
    0x5846_5342,
    0x9123_683E,
    0x2FC1_2FC1,
    0xF2F5_2010,
    0xCA45_1A4E,
    0x0102_1994,
    0x794C_7630,
];

/// Whether `path` is on a file system that is known to be this host's alone.
#[cfg(target_os = "linux")]
pub fn is_on_local_disk(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|disk| LOCAL_FILE_SYSTEMS.contains(&(disk.f_type as u32)))
}

/// Whether `path` is on a file system that is known to be this host's alone.
#[cfg(not(target_os = "linux"))]
pub fn is_on_local_disk(path: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(path).is_ok_and(|disk| disk.f_flags & MNT_LOCAL != 0)
}
