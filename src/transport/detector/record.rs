//! Where a rank's failure detector listens. On the wire that is the stack, each address, and zeros.

use std::net::{IpAddr, Ipv6Addr, SocketAddr, UdpSocket};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(super) struct DetectorRecord {
    /// The same for all processes to which an IP address means the same.
    pub stack: u64,
    pub addresses: Vec<Address>,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Address {
    /// One of IPv4 is mapped to IPv6.
    ip: [u8; 16],
    port: u16,
    /// How many bits of it lie beyond the prefix of its subnet.
    host_bits: u16,
}

/// A prefix, and the bits that follow it.
pub(super) type Subnet = (u128, u16);

impl Address {
    pub fn new(socket: SocketAddr, prefix: u8) -> Self {
        let (ip, bits) = match socket.ip() {
            IpAddr::V4(ip) => (ip.to_ipv6_mapped(), 32u16),
            IpAddr::V6(ip) => (ip, 128),
        };
        Self { ip: ip.octets(), port: socket.port(), host_bits: bits.saturating_sub(prefix.into()) }
    }

    pub fn socket(self) -> SocketAddr {
        (Ipv6Addr::from(self.ip).to_canonical(), self.port).into()
    }

    pub fn subnet(self) -> Subnet {
        (u128::from_be_bytes(self.ip).unbounded_shr(self.host_bits.into()), self.host_bits)
    }
}

impl DetectorRecord {
    pub fn encode(&self) -> Vec<u8> {
        [self.stack.as_bytes(), self.addresses.as_bytes()].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (stack, rest) = u64::read_from_prefix(bytes).ok()?;
        let addresses = rest.chunks(size_of::<Address>()).flat_map(Address::read_from_bytes);
        Some(Self { stack, addresses: addresses.take_while(|it| it.port != 0).collect() })
    }

    /// Whether `target`, of another network stack, lies behind one of this record's interfaces.
    pub fn reaches(&self, target: Address) -> bool {
        let is_own = |ip| self.addresses.iter().any(|own| own.socket().ip() == ip);
        let is_beside = |&own| Address { ip: target.ip, ..own }.subnet() == own.subnet();
        let socket = target.socket();
        // Connecting a datagram socket sends nothing, and picks the source by the routing table.
        let source = || {
            let any = if socket.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" };
            let udp = UdpSocket::bind(any)?;
            udp.connect(socket).and_then(|()| udp.local_addr())
        };
        // The loopback and a container bridge have one address on every host.
        let leads_here = socket.ip().is_loopback() || is_own(socket.ip());
        !leads_here
            && (self.addresses.iter().any(is_beside) || source().is_ok_and(|it| is_own(it.ip())))
    }
}
