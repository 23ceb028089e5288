//! MPI's matching rules within one process. Bytes move, and requests end, at random later times.

use crate::transport::{PointToPoint, Posted};
use fastrand::Rng;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::rc::Rc;

struct Message {
    from: u32,
    tag: u32,
    body: Body,
}

enum Body {
    Buffered(Vec<u8>),
    /// It is read when it is delivered, and only then does this send end.
    WithSender(*const [u8], usize),
}

struct Receive {
    request: usize,
    from: u32,
    tag: u32,
    into: *mut [u8],
}

impl Receive {
    fn fits(&self, message: &Message) -> bool {
        self.tag == message.tag && self.from == message.from
    }
}

#[derive(Default)]
struct Queues {
    posted: VecDeque<Receive>,
    unexpected: VecDeque<Message>,
    matched: Vec<(Receive, Message)>,
}

#[derive(Default)]
pub struct Fabric {
    rng: Rng,
    largest_tag: u32,
    queues: Vec<Queues>,
    /// Whether each request that has not been reported has ended.
    requests: BTreeMap<usize, bool>,
    next_request: usize,
    pub eager_up_to: usize,
    pub refuses_sends: bool,
    pub messages: usize,
    pub transfers: usize,
    pub freed: usize,
    pub most_tested: usize,
}

impl Fabric {
    pub fn new(seed: u64, ranks: u32, largest_tag: u32) -> Rc<RefCell<Self>> {
        let mut rng = Rng::with_seed(!seed);
        let eager_up_to = rng.choice([0, 1000, usize::MAX]).unwrap();
        let queues = (0..ranks).map(|_| Queues::default()).collect();
        Rc::new(RefCell::new(Self { rng, largest_tag, queues, eager_up_to, ..Self::default() }))
    }

    pub fn requests(&self) -> usize {
        self.requests.len()
    }

    pub fn unreceived(&self) -> usize {
        self.queues.iter().map(|queues| queues.unexpected.len() + queues.matched.len()).sum()
    }

    fn request(&mut self, tag: u32) -> usize {
        assert!(tag <= self.largest_tag);
        self.next_request += 1;
        self.requests.insert(self.next_request, false);
        self.next_request
    }

    fn end(&mut self, request: usize) {
        self.requests.entry(request).and_modify(|has_ended| *has_ended = true);
    }

    /// Delivers one of the messages that have matched a receive of `rank`.
    fn deliver(&mut self, rank: u32) {
        let matched = &mut self.queues[rank as usize].matched;
        let Some(place) = self.rng.choice(0..matched.len()) else { return };
        let (receive, message) = matched.swap_remove(place);
        let data: *const [u8] = match &message.body {
            Body::Buffered(data) => &data[..],
            &Body::WithSender(data, send) => {
                self.end(send);
                data
            }
        };
        assert!(data.len() <= receive.into.len(), "a message was truncated");
        // SAFETY: neither request has been reported.
        unsafe { receive.into.cast::<u8>().copy_from(data.cast(), data.len()) };
        self.end(receive.request);
    }
}

pub struct Port {
    fabric: Rc<RefCell<Fabric>>,
    me: u32,
}

impl Port {
    pub fn new(fabric: &Rc<RefCell<Fabric>>, me: u32) -> Self {
        Self { fabric: Rc::clone(fabric), me }
    }
}

impl PointToPoint for Port {
    fn largest_tag(&self) -> u32 {
        self.fabric.borrow().largest_tag
    }

    unsafe fn send(&mut self, to: u32, tag: u32, data: *const [u8]) -> io::Result<Posted> {
        let fabric = &mut *self.fabric.borrow_mut();
        if fabric.refuses_sends {
            return Err(io::Error::other("the cable is out"));
        }
        fabric.messages += 1;
        fabric.transfers += usize::from(tag > 0);
        let request = fabric.request(tag);
        let body = if data.len() <= fabric.eager_up_to {
            fabric.end(request);
            // SAFETY: the caller's promise.
            Body::Buffered(unsafe { &*data }.to_vec())
        } else {
            Body::WithSender(data, request)
        };
        let (message, queues) =
            (Message { from: self.me, tag, body }, &mut fabric.queues[to as usize]);
        match queues.posted.iter().position(|receive| receive.fits(&message)) {
            Some(place) => queues.matched.push((queues.posted.remove(place).unwrap(), message)),
            None => queues.unexpected.push_back(message),
        }
        Ok(Posted(request))
    }

    unsafe fn recv(&mut self, from: u32, tag: u32, into: *mut [u8]) -> io::Result<Posted> {
        let fabric = &mut *self.fabric.borrow_mut();
        let request = fabric.request(tag);
        let (receive, queues) =
            (Receive { request, from, tag, into }, &mut fabric.queues[self.me as usize]);
        match queues.unexpected.iter().position(|message| receive.fits(message)) {
            Some(place) => queues.matched.push((receive, queues.unexpected.remove(place).unwrap())),
            None => queues.posted.push_back(receive),
        }
        Ok(Posted(request))
    }

    unsafe fn test(&mut self, requests: &[Posted], ended: &mut Vec<usize>) -> io::Result<()> {
        let fabric = &mut *self.fabric.borrow_mut();
        fabric.most_tested = fabric.most_tested.max(requests.len());
        (0..fabric.rng.usize(..3)).for_each(|_| fabric.deliver(self.me));
        for (place, Posted(request)) in requests.iter().enumerate() {
            if fabric.requests[request] && fabric.rng.bool() {
                fabric.requests.remove(request);
                ended.push(place);
            }
        }
        fabric.rng.shuffle(ended);
        Ok(())
    }

    unsafe fn cancel(&mut self, Posted(request): Posted) {
        let fabric = &mut *self.fabric.borrow_mut();
        let posted = &mut fabric.queues[self.me as usize].posted;
        if let Some(place) = posted.iter().position(|receive| receive.request == request) {
            posted.remove(place);
            fabric.end(request);
        }
    }

    unsafe fn free(&mut self, Posted(request): Posted) {
        let fabric = &mut *self.fabric.borrow_mut();
        fabric.requests.remove(&request).expect("a request is freed once");
        fabric.freed += 1;
    }
}
