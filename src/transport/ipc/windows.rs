//! Named pipes that only this user can open.
#![expect(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeServer, ServerOptions};
use windows_sys::Win32::Foundation::{ERROR_PIPE_BUSY, GENERIC_ALL, HANDLE};
use windows_sys::Win32::Security::{
    ACL, ACL_REVISION, AddAccessAllowedAce, GetTokenInformation, InitializeAcl,
    InitializeSecurityDescriptor, SECURITY_ATTRIBUTES, SECURITY_DESCRIPTOR,
    SetSecurityDescriptorDacl, TOKEN_USER, TokenElevation, TokenUser,
};

use super::{Accepted, Carries, Stream};

/// What `GetCurrentProcessToken` gives, which is only a macro.
const OWN_TOKEN: HANDLE = -4_isize as HANDLE;
const SECURITY_DESCRIPTOR_REVISION: u32 = 1;
const MAX_WRITE_BYTES: usize = 64 * 1024;

pub struct Listener {
    /// The instance that the next client gets.
    next: NamedPipeServer,
    name: String,
}

impl Listener {
    pub fn bind(name: &str) -> io::Result<Self> {
        Ok(Self {
            next: create(name, true)?,
            name: name.to_owned(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn exists(&self) -> bool {
        true
    }

    pub async fn accept(&mut self) -> io::Result<Accepted> {
        // An instance whose client has already left is of no further use either.
        let outcome = self.next.connect().await;
        let connected = std::mem::replace(&mut self.next, create(&self.name, false)?);
        outcome?;
        Ok(Box::pin(async { Ok(split(connected)) }))
    }
}

pub async fn connect(name: &str, _: Carries) -> io::Result<Stream> {
    ClientOptions::new().open(path(name)).map(split)
}

/// Also the pipe of a broker that has gone, while a client still has it open.
pub fn is_busy(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_PIPE_BUSY.cast_signed())
}

/// Whether this process was started with "Run as administrator".
pub fn is_elevated() -> bool {
    let (mut answer, mut length) = (0_u32, 0);
    let buffer = (&raw mut answer).cast();
    // SAFETY: a `TOKEN_ELEVATION` is these four bytes.
    unsafe { GetTokenInformation(OWN_TOKEN, TokenElevation, buffer, 4, &mut length) };
    answer != 0
}

/// A pipe goes with its last handle.
pub fn remove(_: &str) {}

/// A pipe is in no folder.
pub fn check_folder() -> io::Result<()> {
    Ok(())
}

fn path(name: &str) -> String {
    format!(r"\\.\pipe\trunkline-{name}")
}

fn split(pipe: impl AsyncRead + AsyncWrite + Send + 'static) -> Stream {
    let (reader, writer) = tokio::io::split(pipe);
    (Box::new(reader), Box::new(LimitedWrites(writer)))
}

/// Tokio copies a write of any size and calls it done. The bytes would then count towards no
/// queue's bound, and a flush would not wait for them.
struct LimitedWrites<W>(W);

impl<W: AsyncWrite + Unpin> AsyncWrite for LimitedWrites<W> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, &buf[..buf.len().min(MAX_WRITE_BYTES)])
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

/// By default, everyone may read a pipe.
fn create(name: &str, is_first: bool) -> io::Result<NamedPipeServer> {
    // Aligned, and with room for the longest SID.
    let (mut user, mut list, mut length) = ([0_u64; 32], [0_u64; 32], 0);
    let bytes = size_of_val(&user) as u32;
    let (user, list) = (
        user.as_mut_ptr().cast::<TOKEN_USER>(),
        list.as_mut_ptr().cast::<ACL>(),
    );
    let mut descriptor = SECURITY_DESCRIPTOR::default();
    let descriptor = (&raw mut descriptor).cast::<c_void>();
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor,
        bInheritHandle: 0,
    };
    // SAFETY: each buffer has the size that is given, is filled before it is read, and outlives
    // the call that makes the pipe.
    unsafe {
        let is_made = GetTokenInformation(OWN_TOKEN, TokenUser, user.cast(), bytes, &mut length)
            != 0
            && InitializeAcl(list, bytes, ACL_REVISION) != 0
            && AddAccessAllowedAce(list, ACL_REVISION, GENERIC_ALL, (*user).User.Sid) != 0
            && InitializeSecurityDescriptor(descriptor, SECURITY_DESCRIPTOR_REVISION) != 0
            && SetSecurityDescriptorDacl(descriptor, 1, list, 0) != 0;
        if !is_made {
            return Err(io::Error::last_os_error());
        }
        ServerOptions::new()
            .first_pipe_instance(is_first)
            .reject_remote_clients(true)
            .create_with_security_attributes_raw(path(name), (&raw mut attributes).cast())
    }
}
