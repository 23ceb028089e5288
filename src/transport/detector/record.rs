//! Where a rank's failure detector listens. On the wire that is two words, each address, and zeros.

use std::net::{IpAddr, Ipv6Addr, SocketAddr, UdpSocket};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(super) struct DetectorRecord {
    /// The same for all processes to which an IP address means the same.
    pub stack: u64,
    /// Begins every note to this rank.
    pub secret: u64,
    pub addresses: Vec<Address>,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Address {
    /// One of IPv4 is mapped to IPv6.
    ip: [u8; 16],
    port: u16,
    udp_port: u16,
    /// How many bits of it lie beyond the prefix of its subnet.
    host_bits: u16,
}

/// A prefix, and the bits that follow it.
pub(super) type Subnet = (u128, u16);

impl Address {
    pub fn new(socket: SocketAddr, udp_port: u16, prefix: u8) -> Self {
        let (ip, bits) = match socket.ip() {
            IpAddr::V4(ip) => (ip.to_ipv6_mapped(), 32u16),
            IpAddr::V6(ip) => (ip, 128),
        };
        let host_bits = bits.saturating_sub(prefix.into());
        Self { ip: ip.octets(), port: socket.port(), udp_port, host_bits }
    }

    pub fn socket(self) -> SocketAddr {
        (Ipv6Addr::from(self.ip).to_canonical(), self.port).into()
    }

    pub fn udp(self) -> SocketAddr {
        (self.socket().ip(), self.udp_port).into()
    }

    pub fn subnet(self) -> Subnet {
        (u128::from_be_bytes(self.ip).unbounded_shr(self.host_bits.into()), self.host_bits)
    }
}

impl DetectorRecord {
    pub fn encode(&self) -> Vec<u8> {
        [[self.stack, self.secret].as_bytes(), self.addresses.as_bytes()].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let ([stack, secret], rest) = <[u64; 2]>::read_from_prefix(bytes).ok()?;
        let addresses = rest.chunks(size_of::<Address>()).flat_map(Address::read_from_bytes);
        Some(Self { stack, secret, addresses: addresses.take_while(|it| it.port != 0).collect() })
    }

    /// The place of that one of this record's addresses behind which `target` lies, if there is one.
    pub fn source_for(&self, target: Address, is_same_stack: bool) -> Option<usize> {
        let find =
            |is_it: &dyn Fn(Address) -> bool| self.addresses.iter().position(|&it| is_it(it));
        let place_of = |ip| find(&|own| own.socket().ip() == ip);
        let socket = target.socket();
        let of_family = find(&|own| own.socket().is_ipv4() == socket.is_ipv4());
        if is_same_stack {
            return of_family;
        }
        // The loopback and a container bridge have one address on every host.
        if socket.ip().is_loopback() || place_of(socket.ip()).is_some() {
            return None;
        }
        // Connecting a datagram socket sends nothing, and picks the source by the routing table.
        let routed = || {
            let udp = UdpSocket::bind(if socket.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
            udp.connect(socket).and_then(|()| udp.local_addr())
        };
        // With no route or no descriptor just now, any of ours will do.
        find(&|own| Address { ip: target.ip, ..own }.subnet() == own.subnet())
            .or_else(|| routed().map_or(of_family, |source| place_of(source.ip())))
    }
}
