//! Links a private copy of hwloc, where the system has an archive of it.
//!
//! A preloaded library that needed `libhwloc.so.15` could hand the system's hwloc to an MPI that
//! ships a newer one, and would not start where there is none.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(private_hwloc)");
    #[cfg(feature = "std")]
    match private_hwloc::link() {
        Ok(()) => println!("cargo::rustc-cfg=private_hwloc"),
        Err(why) => println!("cargo::warning=linking the shared libhwloc, as {why}"),
    }
}

#[cfg(feature = "std")]
mod private_hwloc {
    use std::error::Error;
    use std::path::Path;
    use std::process::Command;

    const SHIM: &str = "src/topo/private_hwloc.c";

    /// What the shim stands in for.
    const WRAPPED: &str = "getenv stdout stderr program_invocation_name udev_new udev_unref \
                           udev_device_new_from_subsystem_sysname udev_device_get_property_value \
                           udev_device_unref";

    pub fn link() -> Result<(), Box<dyn Error>> {
        let folder = pkg_config::get_variable("hwloc", "libdir")?;
        // Either way the hwloc2 crate asks for `-lhwloc`. A system folder is not named, as it would
        // then come before those of a dependant's own libraries.
        if !folder.starts_with("/usr/lib") && !folder.starts_with("/lib") {
            println!("cargo::rustc-link-search=native={folder}");
        }
        let archive = Path::new(&folder).join("libhwloc.a");
        if !archive.exists() {
            return Err(format!("there is no {}", archive.display()).into());
        }
        println!("cargo::rerun-if-changed={SHIM}");
        println!("cargo::rerun-if-changed={}", archive.display());

        let object = Path::new(&std::env::var("OUT_DIR")?).join("hwloc.o");
        let hider = object.with_file_name("hide_hwloc.c");
        std::fs::write(&hider, hiding_every_symbol(&archive)?)?;
        let mut build = cc::Build::new();
        // GNU ld 2.40 crashes on debug information when it wraps symbols in a partial link.
        let compiler = build.debug(false).try_get_compiler()?;
        run(compiler
            .to_command()
            .args(["-r", "-nostdlib", SHIM])
            .args(WRAPPED.split(' ').map(|symbol| format!("-Wl,--wrap={symbol}")))
            .args([&hider, &archive, Path::new("-o"), &object]))?;
        // Another build of the archive may need libraries that the shim does not stand in for.
        run(compiler
            .to_command()
            .args(["-shared", "-Wl,-z,defs"])
            .args([&object, Path::new("-o"), &object.with_extension("so")])
            .args(["-lm", "-ldl", "-lpthread"]))?;
        // Linked whole, it leaves nothing for the `-lhwloc` of the hwloc2 crate to supply.
        Ok(build.object(object).link_lib_modifier("+whole-archive").try_compile("private_hwloc")?)
    }

    /// C source that pulls in the whole archive and hides it. Otherwise a Rust program would export
    /// it, and so replace the hwloc of its shared libraries.
    fn hiding_every_symbol(archive: &Path) -> Result<String, Box<dyn Error>> {
        let table = run(Command::new("nm").args(["-Pg", "--defined-only"]).arg(archive))?;
        let lines = table.lines().filter(|line| !line.ends_with(':'));
        let symbols = lines.filter_map(|line| line.split_whitespace().next());
        Ok(symbols.map(|symbol| format!("__asm__(\".hidden {symbol}\");\n")).collect())
    }

    fn run(command: &mut Command) -> Result<String, Box<dyn Error>> {
        let output = command.output()?;
        let complaints = String::from_utf8_lossy(&output.stderr).replace('\n', " ");
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout)?),
            false => Err(format!("its archive does not link: {complaints}").into()),
        }
    }
}
