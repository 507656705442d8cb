//! On Linux, a window's JSON-RPC goes over two pipes that it hands to the broker through the socket.
//! A socket takes about a third longer for each message.
//!
//! Every connection starts with one byte, which carries the pipes if there are any.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;
use tokio::net::UnixStream;

use super::Carries;

/// The end to read, and the end to write.
pub type Pipes = [OwnedFd; 2];

const SPACE: usize = rustix::cmsg_space!(ScmRights(2));

pub fn offer(socket: &UnixStream, carries: Carries) -> io::Result<Option<Pipes>> {
    let send = |control: &mut SendAncillaryBuffer| {
        sendmsg(socket, &[IoSlice::new(b" ")], control, SendFlags::NOSIGNAL)
    };
    if carries == Carries::Control {
        send(&mut SendAncillaryBuffer::default())?;
        return Ok(None);
    }
    let ((their_reader, writer), (reader, their_writer)) = (io::pipe()?, io::pipe()?);
    let (theirs, mut space) = (
        [their_reader.as_fd(), their_writer.as_fd()],
        [MaybeUninit::uninit(); SPACE],
    );
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&theirs));
    send(&mut control)?;
    Ok(Some([reader.into(), writer.into()]))
}

pub async fn receive(socket: &UnixStream) -> io::Result<Option<Pipes>> {
    let first_byte = || {
        let (mut byte, mut space) = ([0], [MaybeUninit::uninit(); SPACE]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut byte)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        Ok(match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(ends)) => Vec::from_iter(ends).try_into().ok(),
            _ => None,
        })
    };
    socket.async_io(Interest::READABLE, first_byte).await
}
