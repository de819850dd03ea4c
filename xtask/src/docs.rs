//! The generated parts of `docs/`.

use anyhow::{Context, Result, ensure};

use crate::interop::expected_failures::ExpectedFailures;
use crate::interop::inherited;
use crate::process::CommandExt;
use crate::workspace::{Binaries, Profile, get_workspace_root};

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// Write nothing, and fail if a page is out of date
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub binaries: Binaries,
}

pub(crate) fn run_task(options: &Options) -> Result<()> {
    let product = options.binaries.find_or_build(Profile::Debug, "")?;
    let output = product
        .build_agent_command(&["check", "--list", "--format", "markdown"])
        .capture_output()?;
    update_page("docs/checks.md", options, |_| {
        Ok(format!("{}\n", output.require_success()?))
    })?;

    let ExpectedFailures { servers, clients } = ExpectedFailures::load()?;
    update_page("docs/interop.md", options, |text| {
        let text = replace_section(
            text,
            "servers",
            &servers.render_markdown("Server | Transports"),
        )?;
        let text = replace_section(&text, "inherited", &inherited::render_markdown()?)?;
        replace_section(&text, "clients", &clients.render_markdown("Client | Modes"))
    })
}

/// Writes the text that `generate` derives from the current text of `page`, if the two differ.
fn update_page(
    page: &str,
    options: &Options,
    generate: impl FnOnce(&str) -> Result<String>,
) -> Result<()> {
    let path = get_workspace_root().join(page);
    let current = std::fs::read_to_string(&path).with_context(|| format!("cannot read {page}"))?;
    let generated = generate(&current)?;
    if generated == current {
        println!("{page} is current");
        return Ok(());
    }
    ensure!(
        !options.check,
        "{page} is out of date: run `cargo xtask docs`"
    );
    std::fs::write(path, generated)?;
    println!("wrote {page}");
    Ok(())
}

/// Replaces the lines between `<!-- begin NAME -->` and `<!-- end NAME -->` with `content`.
fn replace_section(text: &str, name: &str, content: &str) -> Result<String> {
    let (begin, end) = (
        format!("<!-- begin {name} -->"),
        format!("<!-- end {name} -->"),
    );
    let (before, _) = text
        .split_once(&begin)
        .with_context(|| format!("missing marker {begin}"))?;
    let (_, after) = text
        .split_once(&end)
        .with_context(|| format!("missing marker {end}"))?;
    Ok(format!("{before}{begin}\n\n{content}\n{end}{after}"))
}
