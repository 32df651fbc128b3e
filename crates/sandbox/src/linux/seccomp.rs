//! Compiles a policy to a seccomp filter, which closes what Landlock leaves open.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use super::kernel::{architecture, since};
use crate::policy::{Network, Policy};

/// Calls that libc has no name for on every architecture. Their numbers are the same on all.
pub(super) const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

/// What keeps a process whose network is not open away from the machine's services.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loopback {
    /// It has a loopback of its own, in a network namespace.
    Private,
    /// It is on the machine's loopback, and the controller makes each of its connections.
    Intercepted,
    /// It can open no socket, unless it has `ports`, to which Landlock keeps it.
    Shared,
}

/// An argument's position, how to compare it, and with what.
type Condition = (u8, SeccompCmpOp, c_int);

/// A system call that is to fail with `errno` when all of `conditions` hold. With an `errno` of 0,
/// it does nothing and seems to succeed.
struct Denial {
    errno: c_int,
    call: c_long,
    conditions: Vec<Condition>,
}

#[derive(Default)]
struct Denials(Vec<Denial>);

impl Denials {
    fn add(&mut self, errno: c_int, call: c_long, conditions: &[Condition]) {
        self.0.push(Denial { errno, call, conditions: conditions.to_vec() });
    }
}

fn has_bits(argument: u8, bits: c_int) -> Condition {
    (argument, MaskedEq(bits as u64), bits)
}

/// The filter for a process under `policy`, where Landlock is at the version `abi`.
pub(super) fn filter(policy: &Policy, abi: u32, loopback: Loopback) -> Result<BpfProgram, String> {
    let mut denials = Denials::default();
    deny_kernel_interfaces(&mut denials);
    deny_file_attributes(&mut denials);
    if abi < since::TRUNCATE {
        deny_truncation(&mut denials);
    }
    let is_limited = policy.network != Network::Open;
    let is_intercepted = is_limited && loopback == Loopback::Intercepted;
    if abi < since::UNIX_SOCKETS {
        deny_unix_sockets(&mut denials, is_intercepted);
    }
    deny_socket_families(&mut denials, policy, loopback);
    if is_limited && loopback != Loopback::Private {
        deny_all_but_plain_tcp(&mut denials);
    }
    if is_intercepted {
        // The controller could not read the calls of a process that had made itself undumpable.
        denials.add(0, libc::SYS_prctl, &[(0, Eq, libc::PR_SET_DUMPABLE), (1, Eq, 0)]);
    }
    if policy.single_process {
        deny_new_processes(&mut denials);
    }
    compile(denials, architecture()?).map_err(|error| error.to_string())
}

fn deny_kernel_interfaces(denials: &mut Denials) {
    // io_uring would do the calls below without making them; keyrings hold logins.
    for call in
        [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key]
    {
        denials.add(libc::ENOSYS, call, &[]);
    }
    for call in [libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_open_by_handle_at] {
        denials.add(libc::EPERM, call, &[]);
    }
    for request in [libc::TIOCSTI as c_int, libc::FS_IOC_SETFLAGS as c_int] {
        denials.add(libc::EPERM, libc::SYS_ioctl, &[(1, Eq, request)]);
    }
}

fn deny_file_attributes(denials: &mut Denials) {
    // Landlock does not govern attributes, so an ACL or a set-id bit could go on any file.
    let set =
        [libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SETXATTRAT, FILE_SETATTR];
    let remove =
        [libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr, REMOVEXATTRAT];
    for call in set.into_iter().chain(remove) {
        denials.add(libc::EOPNOTSUPP, call, &[]);
    }
    for bit in [libc::S_ISUID as c_int, libc::S_ISGID as c_int] {
        #[cfg(target_arch = "x86_64")]
        denials.add(libc::EPERM, libc::SYS_chmod, &[has_bits(1, bit)]);
        for (call, mode) in [(libc::SYS_fchmod, 1), (libc::SYS_fchmodat, 2), (FCHMODAT2, 2)] {
            denials.add(libc::EPERM, call, &[has_bits(mode, bit)]);
        }
    }

    // Every libc sets times with `utimensat`, which the controller intercepts.
    #[cfg(target_arch = "x86_64")]
    for call in [libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat] {
        denials.add(libc::ENOSYS, call, &[]);
    }
}

/// An old Landlock lets a process truncate any file that it can read.
fn deny_truncation(denials: &mut Denials) {
    let truncates_unwritten =
        |flags| (flags, MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64), libc::O_TRUNC);
    #[cfg(target_arch = "x86_64")]
    denials.add(libc::EACCES, libc::SYS_open, &[truncates_unwritten(1)]);
    #[cfg(target_arch = "x86_64")]
    denials.add(libc::EACCES, libc::SYS_open, &[has_bits(1, libc::O_ACCMODE)]);
    denials.add(libc::EACCES, libc::SYS_openat, &[truncates_unwritten(2)]);
    denials.add(libc::EACCES, libc::SYS_openat, &[has_bits(2, libc::O_ACCMODE)]);
    denials.add(libc::EACCES, libc::SYS_truncate, &[]);
    denials.add(libc::ENOSYS, libc::SYS_openat2, &[]);
}

/// Docker, tmux and the session bus all run commands for whoever reaches their socket. A datagram
/// is sent with no call to `connect`, so those sockets are denied even if that call `is_intercepted`.
fn deny_unix_sockets(denials: &mut Denials, is_intercepted: bool) {
    if !is_intercepted {
        denials.add(libc::EACCES, libc::SYS_socket, &[(0, Eq, libc::AF_UNIX)]);
    }
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        let is_of_kind = (1, MaskedEq(SOCKET_TYPE), kind);
        denials.add(libc::EACCES, libc::SYS_socket, &[(0, Eq, libc::AF_UNIX), is_of_kind.clone()]);
        denials.add(libc::EACCES, libc::SYS_socketpair, &[is_of_kind]);
    }
}

fn deny_socket_families(denials: &mut Denials, policy: &Policy, loopback: Loopback) {
    let mut families = vec![libc::AF_UNIX, libc::AF_NETLINK];
    // A process that has no network may still use a loopback of its own.
    if policy.network != Network::Off || loopback != Loopback::Shared {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    let other_family: Vec<_> = families.into_iter().map(|family| (0, Ne, family)).collect();
    denials.add(libc::EACCES, libc::SYS_socket, &other_family);
    denials.add(
        libc::EACCES,
        libc::SYS_socket,
        &[(0, Eq, libc::AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)],
    );
}

fn deny_all_but_plain_tcp(denials: &mut Denials) {
    // Only plain TCP needs a call to `connect`, and even that does not with Fast Open.
    for family in [libc::AF_INET, libc::AF_INET6].map(|family| (0, Eq, family)) {
        denials.add(
            libc::EACCES,
            libc::SYS_socket,
            &[family.clone(), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)],
        );
        // Every type of socket but `SOCK_STREAM` has one of these bits.
        for bit in [2, 4, 8] {
            denials.add(libc::EACCES, libc::SYS_socket, &[family.clone(), has_bits(1, bit)]);
        }
    }
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        denials.add(libc::EACCES, call, &[has_bits(flags, libc::MSG_FASTOPEN)]);
    }
}

fn deny_new_processes(denials: &mut Denials) {
    #[cfg(target_arch = "x86_64")]
    for call in [libc::SYS_fork, libc::SYS_vfork] {
        denials.add(libc::EPERM, call, &[]);
    }
    denials.add(libc::EPERM, libc::SYS_clone, &[(0, MaskedEq(libc::CLONE_THREAD as u64), 0)]);
    // A filter cannot read this call's flags; on ENOSYS, libc uses `clone` instead.
    denials.add(libc::ENOSYS, libc::SYS_clone3, &[]);
}

fn compile(denials: Denials, architecture: TargetArch) -> Result<BpfProgram, BackendError> {
    let mut by_errno: BTreeMap<c_int, BTreeMap<i64, Vec<SeccompRule>>> = BTreeMap::new();
    for Denial { errno, call, conditions } in denials.0 {
        // A call with no rules is denied whatever its arguments.
        let rules = by_errno.entry(errno).or_default().entry(call).or_default();
        if !conditions.is_empty() {
            let conditions = conditions.into_iter().map(|(argument, compare, value)| {
                SeccompCondition::new(
                    argument,
                    SeccompCmpArgLen::Dword,
                    compare,
                    u64::from(value as u32),
                )
            });
            rules.push(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?);
        }
    }
    let mut program = Vec::new();
    for (errno, rules) in by_errno {
        let action = SeccompAction::Errno(errno as u32);
        let part = SeccompFilter::new(rules, SeccompAction::Allow, action, architecture)?;
        program.extend(falling_through(part.try_into()?));
    }
    program.extend(no_x32());
    Ok(program)
}

/// Has `part` jump to what comes after it wherever it would allow a call. Seccompiler gives a filter
/// one error number, and the kernel takes much longer to load several filters than one.
fn falling_through(mut part: BpfProgram) -> BpfProgram {
    let allow = instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW);
    for (left, step) in (0..).zip(part.iter_mut().rev()).filter(|(_, step)| **step == allow) {
        *step = instruction(libc::BPF_JMP | libc::BPF_JA, 0, left);
    }
    part
}

/// The x32 interface offers the same calls under other numbers, which no rule above matches.
fn no_x32() -> BpfProgram {
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0x4000_0000),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ]
}

/// One BPF instruction. A comparison that fails skips the `skip` instructions after it.
pub(super) fn instruction(code: u32, skip: u8, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: skip, k: operand }
}
