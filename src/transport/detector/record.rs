//! Where a rank's failure detector listens.
//!
//! ```text
//! stack (8 bytes) { length of the IP (1)  prefix (1)  port (2)  IP (4 or 16) }...  zeros...
//! ```

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

pub(super) struct DetectorRecord {
    /// The same for all processes to which an IP address means the same.
    pub stack: u64,
    pub addresses: Vec<Address>,
}

pub(super) struct Address {
    pub socket: SocketAddr,
    /// How many bits of the IP address name its subnet.
    pub prefix: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Subnet {
    network: u128,
    host_bits: u32,
}

impl Address {
    pub fn subnet(&self) -> Subnet {
        let (bits, width) = match self.socket.ip() {
            IpAddr::V4(ip) => (ip.to_ipv6_mapped().to_bits(), Ipv4Addr::BITS),
            IpAddr::V6(ip) => (ip.to_bits(), Ipv6Addr::BITS),
        };
        let host_bits = width.saturating_sub(self.prefix.into());
        Subnet { network: bits.unbounded_shr(host_bits), host_bits }
    }
}

impl DetectorRecord {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = self.stack.to_be_bytes().to_vec();
        for &Address { socket, prefix } in &self.addresses {
            let ip = match socket.ip() {
                IpAddr::V4(ip) => ip.octets().to_vec(),
                IpAddr::V6(ip) => ip.octets().to_vec(),
            };
            bytes.extend(
                [&[ip.len() as u8, prefix], &socket.port().to_be_bytes(), &ip[..]].concat(),
            );
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&stack, mut rest) = bytes.split_first_chunk()?;
        let mut addresses = Vec::new();
        while let Some((&[len @ 1..=u8::MAX, prefix, high, low], tail)) = rest.split_first_chunk() {
            let ip;
            (ip, rest) = tail.split_at_checked(len.into())?;
            let v4 = <[u8; 4]>::try_from(ip).map(IpAddr::from);
            let ip = v4.or_else(|_| <[u8; 16]>::try_from(ip).map(IpAddr::from)).ok()?;
            addresses
                .push(Address { socket: (ip, u16::from_be_bytes([high, low])).into(), prefix });
        }
        Some(Self { stack: u64::from_be_bytes(stack), addresses })
    }

    /// Whether `target`, of another network stack, lies behind one of this record's interfaces.
    pub fn reaches(&self, target: SocketAddr) -> bool {
        let is_own = |ip| self.addresses.iter().any(|own| own.socket.ip() == ip);
        let is_beside =
            |own: &Address| Address { socket: target, prefix: own.prefix }.subnet() == own.subnet();
        // Connecting a datagram socket sends nothing, and picks the source by the routing table.
        let source = || {
            let any = if target.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" };
            let socket = UdpSocket::bind(any)?;
            socket.connect(target).and_then(|()| socket.local_addr())
        };
        // The loopback and a container bridge have one address on every host.
        let leads_here = target.ip().is_loopback() || is_own(target.ip());
        !leads_here
            && (self.addresses.iter().any(is_beside) || source().is_ok_and(|it| is_own(it.ip())))
    }
}
