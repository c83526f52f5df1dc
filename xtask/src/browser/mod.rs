//! `cargo xtask browser`: drives the page of `-html` in headless Chromium, as a reader would.

mod chromium;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use mir_opt::{Status, Streams};
use serde_json::json;

use chromium::Chromium;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/explain/page.ir");
const SAMPLE_PASSES: &str = "-passes=dce,loop(indvars,loop-deletion)";
const SCREEN: [u32; 2] = [1600, 1020];

/// Checks the HTML report in headless Chromium
#[derive(clap::Args)]
pub struct Browser {
    /// More pages of `-html` to step through, pass by pass
    pages: Vec<PathBuf>,

    /// Save pictures in this folder
    #[arg(long, value_name = "FOLDER")]
    screenshots: Option<PathBuf>,

    /// The browser's command
    #[arg(long, value_name = "COMMAND", default_value = "chromium")]
    chromium: String,
}

impl Browser {
    pub fn run(self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (input, sample) = (folder.path().join("loops.ir"), folder.path().join("loops.html"));
        fs::copy(SAMPLE, &input)?;
        let html = format!("-html={}", sample.display());
        let arguments = ["mir-opt", &input.to_string_lossy(), SAMPLE_PASSES, &html];
        let (input, output, errors) =
            (&mut std::io::empty(), &mut std::io::sink(), &mut std::io::stderr());
        ensure!(mir_opt::run(arguments, Streams::new(input, output, errors)) == Status::Success);

        let mut tab = Chromium::start(&self.chromium, &folder.path().join("profile"), SCREEN)?;
        tab.open(&sample)?;
        self.use_sample(&mut tab)?;
        check_silence(&tab)?;
        println!("clicks, keys and names with markup work");
        for page in [&sample].into_iter().chain(&self.pages) {
            tab.open(page)?;
            let stages = self.step_through(&mut tab, page)?;
            check_silence(&tab)?;
            println!("{}: {stages} stages, no console message, no request", stem(page));
        }
        Ok(())
    }

    fn use_sample(&self, tab: &mut Chromium) -> Result<()> {
        expect(tab, "#title", "input")?;
        expect(tab, "nav details:not([open]) summary", "idle")?;
        expect(tab, "#facts", "back edges%n - 1")?;
        tab.point("#code .name", "%at", &["mouseMoved"])?;
        expect(tab, "#tip:not([hidden])", "= %a + 12*k")?;
        tab.click("#code .name", "%at")?;
        expect(tab, "#facts", "12 bytes (3 elements of 4 bytes)")?;
        expect(tab, "#facts dd code:last-child", "store i32")?;
        expect(tab, "figure.chosen:has(circle)", "%at")?;
        tab.press("ArrowDown")?;
        expect(tab, "#facts h3", "%next")?;

        tab.click("nav button", "indvars")?;
        tab.click("#reasons b", "%i")?;
        expect(tab, "#code .removed.lit", "%i = phi i32")?;
        expect(tab, "#reasons .lit", "count in i64")?;
        tab.click("#code .added .name", "%at")?;
        self.save(tab, "sample-loop")?;
        tab.click("#code .added:not(.lit) .badge", "")?;
        expect(tab, "#reasons > :not(.lit)", "count in i64")?;
        tab.press("b")?;
        expect(tab, "#code:not(:has(.added))", "sext")?;
        tab.press("a")?;
        expect(tab, "#code:not(:has(.removed))", "phi i64")?;
        tab.press("d")?;
        tab.press("ArrowLeft")?;
        expect(tab, "nav .on", "lcssa")?;

        tab.press("]")?;
        tab.click("#graph .node", "%row")?;
        expect(tab, "#facts h3", "loop %row")?;
        tab.click("#code .name", "%cell")?;
        self.save(tab, "sample-nest")?;
        ensure!(tab.evaluate("document.querySelectorAll('.region').length")? == 2);
        tab.press("g")?;
        expect(tab, "#graph:not(:has(.region))", "column")?;
        let background = "getComputedStyle(document.body).backgroundColor";
        let light = tab.evaluate(background)?;
        tab.press("t")?;
        ensure!(tab.evaluate(background)? != light, "the theme did not change");
        self.save(tab, "sample-dark")?;

        tab.press("]")?;
        tab.click("#code .name", "%\"<img")?;
        expect(tab, "#facts h3", "<img src=x onerror=alert(1)>")?;
        expect(tab, "#code", "</script><!--")?;
        expect(tab, "#graph", "<u>&amp;")?;
        ensure!(
            tab.evaluate("document.querySelector('img, u')")?.is_null(),
            "a name became markup"
        );
        let code_spans =
            r#"prose('%"a`b" or `%"c`d"`').filter((it) => it.tagName).map((it) => it.textContent)"#;
        ensure!(tab.evaluate(code_spans)? == json!(["%\"c`d\""]), "a name ended a span of code");

        // `dce` removes lines above `%7` of the sample, which keeps its number and stays chosen.
        tab.press("]")?;
        tab.click("nav button", "dce")?;
        tab.press("b")?;
        tab.click("#code .defined", "%7")?;
        tab.press("a")?;
        expect(tab, "#facts h3", "%7 = add")?;
        tab.press("d")
    }

    /// Visits each pass that did something, in each function. Returns how many there were.
    fn step_through(&self, tab: &mut Chromium, page: &Path) -> Result<u64> {
        let count = |tab: &mut Chromium, selector: &str| -> Result<u64> {
            let length =
                tab.evaluate(&format!("document.querySelectorAll('{selector}').length"))?;
            Ok(length.as_u64().unwrap_or(0))
        };
        let mut stages = 0;
        for function in 0..count(tab, "option")? {
            for stage in 0..count(tab, "nav > button")? {
                expect(tab, "#graph:not(:has([d*=NaN], [x=NaN]))", "")?;
                if function == 0 {
                    self.save(tab, &format!("{}-{stage}", stem(page)))?;
                }
                ["ArrowDown", "g", "g", "ArrowRight"].iter().try_for_each(|key| tab.press(key))?;
                stages += 1;
            }
            tab.press("]")?;
        }
        Ok(stages)
    }

    fn save(&self, tab: &mut Chromium, name: &str) -> Result<()> {
        let Some(folder) = &self.screenshots else { return Ok(()) };
        fs::create_dir_all(folder)?;
        Ok(fs::write(folder.join(format!("{name}.png")), tab.screenshot()?)?)
    }
}

fn stem(page: &Path) -> String {
    page.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Fails unless some match of `selector` holds `text`.
fn expect(tab: &mut Chromium, selector: &str, text: &str) -> Result<()> {
    let all =
        format!("[...document.querySelectorAll({})].map((it) => it.textContent)", json!(selector));
    let found: Vec<String> = serde_json::from_value(tab.evaluate(&all)?)?;
    ensure!(found.iter().any(|it| it.contains(text)), "no `{text}` in `{selector}`: {found:?}");
    Ok(())
}

/// Fails if the page has logged anything, thrown, or asked for anything but itself.
fn check_silence(tab: &Chromium) -> Result<()> {
    for event in &tab.events {
        let is_fault = match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => {
                event["params"]["request"]["url"] != event["params"]["documentURL"]
            }
            _ => false,
        };
        ensure!(!is_fault, "the page was not silent: {event}");
    }
    Ok(())
}
