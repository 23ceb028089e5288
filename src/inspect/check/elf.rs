//! Which symbols a program or library defines, read without loading it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The magic number, and the class of 64-bit files.
const IDENTITY: &[u8] = b"\x7fELF\x02";
const HEADER_BYTES: u64 = 64;
const SECTION_BYTES: usize = 64;
const SYMBOL_BYTES: usize = 24;
const SHT_SYMTAB: u32 = 2;
const SHT_DYNSYM: u32 = 11;
const SHN_UNDEF: u16 = 0;

/// False too for a file that is no ELF file, or has no section headers.
pub(super) fn defines(file: &Path, symbol: &str) -> bool {
    let name = [symbol.as_bytes(), b"\0"].concat();
    File::open(file).ok().and_then(|file| search(&file, &name)).unwrap_or(false)
}

fn search(file: &File, name: &[u8]) -> Option<bool> {
    let header = read(file, 0, HEADER_BYTES).filter(|it| it.starts_with(IDENTITY))?;
    let (e_shoff, e_shnum) = (field(&header, 40)?, field(&header, 60)?);
    let bytes = u64::from(u16::from_ne_bytes(e_shnum)) * SECTION_BYTES as u64;
    let sections = read(file, u64::from_ne_bytes(e_shoff), bytes)?;
    let sections = sections.as_chunks::<SECTION_BYTES>().0;
    for section in sections {
        let (sh_type, sh_link) = (field(section, 4)?, field(section, 40)?);
        if ![SHT_SYMTAB, SHT_DYNSYM].contains(&u32::from_ne_bytes(sh_type)) {
            continue;
        }
        let names = contents(file, sections.get(u32::from_ne_bytes(sh_link) as usize)?)?;
        for symbol in contents(file, section)?.as_chunks::<SYMBOL_BYTES>().0 {
            let (st_name, st_shndx) = (field(symbol, 0)?, field(symbol, 6)?);
            let its_name = names.get(u32::from_ne_bytes(st_name) as usize..)?;
            if u16::from_ne_bytes(st_shndx) != SHN_UNDEF && its_name.starts_with(name) {
                return Some(true);
            }
        }
    }
    Some(false)
}

fn contents(file: &File, section: &[u8]) -> Option<Vec<u8>> {
    let (sh_offset, sh_size) = (field(section, 24)?, field(section, 32)?);
    read(file, u64::from_ne_bytes(sh_offset), u64::from_ne_bytes(sh_size))
}

fn field<const N: usize>(record: &[u8], offset: usize) -> Option<[u8; N]> {
    record.get(offset..)?.first_chunk().copied()
}

fn read(file: &File, offset: u64, length: u64) -> Option<Vec<u8>> {
    // A damaged header must not decide how much is allocated.
    let mut bytes = (length <= file.metadata().ok()?.len()).then(|| vec![0; length as usize])?;
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}
