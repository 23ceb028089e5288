//! Turns names, addresses and lengths into a call whose lengths are those that its kind asks for.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use ucc::native::{Block, Buffer, Collective, Kind, kind_named, reduction_named};

/// `(address, length)`, or `(base, [(offset, length), ...])` with a block for each rank.
#[derive(Clone, Default)]
pub struct Side {
    base: usize,
    len: usize,
    blocks: Vec<Block>,
}

impl FromPyObject<'_, '_> for Side {
    type Error = PyErr;

    fn extract(side: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (base, extent): (usize, Bound<'_, PyAny>) = side.extract()?;
        if extent.is_instance_of::<PyInt>() {
            return Ok(Self { base, len: extent.extract()?, blocks: Vec::new() });
        }
        let blocks = extent.extract::<Vec<(usize, usize)>>()?.into_iter();
        let blocks = Vec::from_iter(blocks.map(|(offset, len)| Block { offset, len }));
        Ok(Self { base, len: blocks.iter().map(|block| block.len).sum(), blocks })
    }
}

impl Side {
    pub fn buffer(&self) -> Buffer<'_> {
        Buffer { base: self.base, len: self.len, blocks: &self.blocks, layout: None }
    }

    /// The length of the block of rank `me`, if the side has one for each of `ranks`.
    fn share(&self, me: usize, ranks: usize, is_listed: bool) -> Option<usize> {
        match is_listed {
            true => (self.blocks.len() == ranks).then(|| self.blocks[me].len),
            false => self.whole().filter(|len| len.is_multiple_of(ranks)).map(|len| len / ranks),
        }
    }

    fn whole(&self) -> Option<usize> {
        self.blocks.is_empty().then_some(self.len)
    }
}

/// The call of rank `me` of `ranks`. An allreduce, and a reduce at its root, are in place in `dst`.
pub fn collective<'a>(
    (me, ranks): (u32, u32),
    name: &str,
    [src, dst]: [&'a Side; 2],
    root: i64,
    reduction: Option<(&str, &str)>,
) -> PyResult<Collective<'a>> {
    use Kind::*;
    let unknown = || PyValueError::new_err(format!("{name} with {reduction:?} is unknown"));
    let kind = kind_named(name).ok_or_else(unknown)?;
    let root = u32::try_from(root).ok().filter(|&root| root < ranks).ok_or_else(|| {
        PyValueError::new_err(format!("rank {root} is outside the group of {ranks}"))
    })?;
    let reduction =
        reduction.map(|(datatype, op)| reduction_named(datatype, op).ok_or_else(unknown));
    let reduction = reduction.transpose()?;
    let is_root = me == root;
    let is_listed = kind.is_pairwise() || matches!(kind, Allgatherv | ReduceScatterv);
    let share = |side: &Side| side.share(me as usize, ranks as usize, is_listed);
    let agreed = |a: Option<usize>, b| a.filter(|_| a == b);
    let alone = |side: &Side, other: &Side| side.whole().filter(|_| other.whole() == Some(0));
    let bytes = match kind {
        Barrier => agreed(alone(src, dst), Some(0)),
        Bcast if is_root => alone(src, dst),
        Reduce | Gather | Gatherv if !is_root => alone(src, dst),
        Scatter | Scatterv if !is_root => alone(dst, src),
        Bcast | Reduce | Allreduce => alone(dst, src),
        Allgather | Gather | Gatherv => agreed(src.whole(), share(dst)),
        Allgatherv => agreed(src.whole(), share(dst)).and(Some(dst.len)),
        Scatter | Scatterv | ReduceScatter => agreed(share(src), dst.whole()),
        ReduceScatterv => agreed(share(src), dst.whole()).and(Some(src.len)),
        Alltoall => agreed(share(src), share(dst)),
        Alltoallv => agreed(share(src), share(dst)).and(Some(0)),
        Fanin | Fanout | Scan | Exscan => None,
    };
    let bytes = bytes.filter(|_| kind.reduces() == reduction.is_some()).ok_or_else(|| {
        PyValueError::new_err(format!(
            "an input of {} bytes and an output of {} do not fit {name} in a group of {ranks}",
            src.len, dst.len
        ))
    })?;
    let in_place = kind == Allreduce || (kind == Reduce && is_root);
    let (src, dst) = (src.buffer(), dst.buffer());
    Ok(Collective { kind, root, in_place, bytes, reduction, src, dst, key: None })
}
