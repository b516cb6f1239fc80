//! One TCP connection: a smoltcp socket in a set of its own, because smoltcp searches a set from
//! end to end for every packet.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::panic::{AssertUnwindSafe, catch_unwind};

use libc::{EPOLLERR, EPOLLHUP, EPOLLIN, EPOLLOUT, EPOLLRDHUP};
use smoltcp::iface::{SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::tcp::{RecvError, Socket, SocketBuffer, State};
use smoltcp::time::{Duration, Instant};
use smoltcp::wire::{IpProtocol, Ipv4Packet, TcpPacket, TcpSeqNumber};

use crate::errors::Errno;
use crate::frame::Segment;
use crate::link::{Link, Route};

const RECEIVE_BYTES: usize = 4 << 10;
/// Also the most that is ever in flight.
const SEND_BYTES: usize = 64 << 10;
/// Linux's. smoltcp's 10 ms would resend whatever a busy client is slow to acknowledge.
const LEAST_RETRANSMISSION: Duration = Duration::from_millis(200);
/// How long a silent peer is waited for, when nginx is not there to time it out.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// What a connection needs after it has sent what it can.
pub enum Next {
    /// The queue was full.
    Retry,
    WakeAt(Instant),
    Idle,
    Finished,
}

pub struct Connection {
    sockets: SocketSet<'static>,
    handle: SocketHandle,
    route: Route,
    pub peer: SocketAddrV4,
    pub first_sequence: TcpSeqNumber,
    last_heard: Instant,
    peer_acknowledged: Option<TcpSeqNumber>,
    peer_window: u16,
    stalled_since: Option<Instant>,
    is_write_blocked: bool,
    is_reset: bool,
    pub resets_on_close: bool,
}

impl Connection {
    pub fn new() -> Self {
        let buffer = |bytes| SocketBuffer::new(vec![0; bytes]);
        let mut socket = Socket::new(buffer(RECEIVE_BYTES), buffer(SEND_BYTES));
        socket.set_nagle_enabled(false);
        let mut sockets = SocketSet::new(vec![SocketStorage::EMPTY]);
        Self {
            handle: sockets.add(socket),
            sockets,
            route: Route::default(),
            peer: SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0),
            first_sequence: TcpSeqNumber(0),
            last_heard: Instant::ZERO,
            peer_acknowledged: None,
            peer_window: 0,
            stalled_since: None,
            is_write_blocked: false,
            is_reset: false,
            resets_on_close: false,
        }
    }

    /// Makes it ready for this SYN. The buffers are those of its last use.
    pub fn reopen(&mut self, syn: &Segment, port: u16) {
        let socket = self.socket_mut();
        socket.abort();
        socket.listen(port).expect("the socket is closed");
        self.route.mac = syn.mac;
        self.peer = syn.peer;
        self.first_sequence = syn.tcp.seq_number();
        self.peer_acknowledged = None;
        self.is_write_blocked = false;
        self.is_reset = false;
        self.resets_on_close = false;
    }

    /// Returns the epoll events that the segment raised.
    pub fn receive(&mut self, link: &mut Link, now: Instant, segment: &Segment) -> i32 {
        let (state, unread) = (self.socket().state(), self.unread());
        self.last_heard = now;
        self.stalled_since = None;
        let acknowledged = segment.tcp.ack_number();
        if segment.tcp.ack()
            && self
                .peer_acknowledged
                .is_none_or(|last| last <= acknowledged)
        {
            self.peer_acknowledged = Some(acknowledged);
            self.peer_window = segment.tcp.window_len();
        }
        self.guarded(|it| link.deliver(now, segment.packet, &mut it.sockets, &mut it.route));
        if self.socket().state() != state {
            self.is_reset |= segment.tcp.rst();
            return self.readiness();
        }
        let mut raised = if self.unread() > unread { EPOLLIN } else { 0 };
        if self.is_write_blocked && self.socket().send_queue() <= SEND_BYTES / 2 {
            self.is_write_blocked = false;
            raised |= EPOLLOUT;
        }
        raised
    }

    pub fn transmit(&mut self, link: &mut Link, now: Instant, is_held: bool) -> Next {
        self.guarded(|it| it.send_what_is_due(link, now, is_held))
            .unwrap_or(Next::Finished)
    }

    fn send_what_is_due(&mut self, link: &mut Link, now: Instant, is_held: bool) -> Next {
        let gives_up = (!is_held).then(|| self.last_heard + IDLE_TIMEOUT);
        if gives_up.is_some_and(|time| time <= now) {
            self.reset();
        }
        if self
            .stalled_since
            .is_some_and(|since| since + LEAST_RETRANSMISSION <= now)
        {
            self.stalled_since = None;
            self.prompt(link, now);
        }
        let mut due = link.due(now, &self.sockets);
        while due.is_some_and(|time| time <= now) {
            let has_sent = link.emit(now, &mut self.sockets, &mut self.route);
            if !has_sent && !link.port.queue.has_room() {
                return Next::Retry;
            }
            due = link.due(now, &self.sockets);
            if !has_sent {
                break;
            }
        }
        let awaits_peer = match self.socket().state() {
            State::Closed | State::Listen => return Next::Finished,
            // Once the last ACK is out. Under churn, waiting would hold the buffers of thousands.
            State::TimeWait if due.is_none_or(|time| time > now + LEAST_RETRANSMISSION) => {
                return Next::Finished;
            }
            State::FinWait1 | State::Closing | State::LastAck => true,
            _ => self.socket().send_queue() > 0,
        };
        let is_stalled = awaits_peer && due.is_none();
        self.stalled_since = is_stalled.then(|| self.stalled_since.unwrap_or(now));
        if awaits_peer {
            let since = self.stalled_since.unwrap_or(now);
            due = due.max(Some(since + LEAST_RETRANSMISSION));
        }
        due.into_iter()
            .chain(gives_up)
            .min()
            .map_or(Next::Idle, Next::WakeAt)
    }

    /// smoltcp 0.12 never probes a closed window, and forgets its retransmission timer once the
    /// peer has sent a FIN. One lost packet would then stall the connection for good. Repeats of
    /// the peer's last ACK, with a window that is not zero, make it send again.
    fn prompt(&mut self, link: &mut Link, now: Instant) {
        let Some(acknowledged) = self.peer_acknowledged else {
            return;
        };
        let window = self.peer_window.max(1);
        // A change of window restarts the count, and three repeats start a fast retransmission.
        for window in [0, window, window, window, window] {
            let mut packet = [0; 40];
            let mut ip = Ipv4Packet::new_unchecked(&mut packet[..]);
            ip.set_version(4);
            ip.set_header_len(20);
            ip.set_total_len(40);
            ip.set_next_header(IpProtocol::Tcp);
            ip.set_src_addr(*self.peer.ip());
            ip.set_dst_addr(*link.address.ip());
            let mut tcp = TcpPacket::new_unchecked(ip.payload_mut());
            tcp.set_header_len(20);
            tcp.set_src_port(self.peer.port());
            tcp.set_dst_port(link.address.port());
            tcp.set_seq_number(self.route.acknowledged);
            tcp.set_ack(true);
            tcp.set_ack_number(acknowledged);
            tcp.set_window_len(window);
            link.deliver(now, &packet, &mut self.sockets, &mut self.route);
        }
    }

    /// smoltcp panics at some sequence numbers that no sound peer sends. That ends one connection,
    /// not the worker.
    fn guarded<R>(&mut self, call: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let result = catch_unwind(AssertUnwindSafe(|| call(self))).ok();
        if result.is_none() {
            self.reset();
        }
        result
    }

    pub fn is_established(&self) -> bool {
        self.socket().may_send()
    }

    pub fn is_reset(&self) -> bool {
        self.is_reset
    }

    pub fn unread(&self) -> usize {
        self.socket().recv_queue()
    }

    pub fn readiness(&self) -> i32 {
        let socket = self.socket();
        let when = |holds: bool, events: i32| if holds { events } else { 0 };
        let has_ended = !matches!(
            socket.state(),
            State::Established | State::FinWait1 | State::FinWait2
        );
        when(socket.can_recv(), EPOLLIN)
            | when(socket.can_send(), EPOLLOUT)
            | when(has_ended, EPOLLIN | EPOLLRDHUP)
            | when(!socket.is_open(), EPOLLOUT | EPOLLHUP)
            | when(self.is_reset, EPOLLERR)
    }

    pub fn read(&mut self, buffer: &mut [u8], only_peeks: bool) -> Result<usize, Errno> {
        let socket = self.socket_mut();
        let result = match only_peeks {
            true if socket.may_recv() => socket.peek_slice(buffer),
            _ => socket.recv_slice(buffer),
        };
        match result {
            Ok(0) if !buffer.is_empty() => Err(libc::EAGAIN),
            Ok(count) => Ok(count),
            Err(RecvError::Finished) => Ok(0),
            Err(RecvError::InvalidState) => Err(libc::ECONNRESET),
        }
    }

    pub fn write(&mut self, data: &[u8]) -> Result<usize, Errno> {
        let count = self
            .socket_mut()
            .send_slice(data)
            .map_err(|_| libc::EPIPE)?;
        self.is_write_blocked |= count < data.len();
        if count == 0 && !data.is_empty() {
            return Err(libc::EAGAIN);
        }
        Ok(count)
    }

    pub fn end_writing(&mut self) {
        self.socket_mut().close();
    }

    pub fn reset(&mut self) {
        self.is_reset = true;
        self.socket_mut().abort();
    }

    fn socket(&self) -> &Socket<'static> {
        self.sockets.get(self.handle)
    }

    fn socket_mut(&mut self) -> &mut Socket<'static> {
        self.sockets.get_mut(self.handle)
    }
}
