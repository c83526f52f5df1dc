//! Just enough of the DevTools protocol to drive one page. It runs over a pipe, so no port is opened.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(120);

/// A headless Chromium with one tab.
pub struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    sent: u64,
    /// All that the tab has reported unasked since it opened its page.
    pub events: Vec<Value>,
}

impl Chromium {
    /// Starts `program`, which keeps its files in `profile`.
    pub fn start(program: &str, profile: &Path, [width, height]: [u32; 2]) -> Result<Self> {
        // Chromium wants the pipe as descriptors 3 and 4, which takes a shell to arrange. For root,
        // as in a container, it starts only without its sandbox.
        let script =
            r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 >/dev/null"#;
        let mut process = Command::new("sh")
            .args(["-c", script, "sh", program])
            .args(["--headless", "--remote-debugging-pipe", "--log-level=3", "--hide-scrollbars"])
            .args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"])
            .args(["--disable-component-update", "--disable-sync", "--no-first-run"])
            .arg(format!("--user-data-dir={}", profile.display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(process.stdout.take().context("no pipe")?);
        let (sender, messages) = channel();
        let parsed = output.split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
        std::thread::spawn(move || parsed.into_iter().try_for_each(|message| sender.send(message)));

        let mut this = Self { process, messages, session: None, sent: 0, events: Vec::new() };
        let tab = this.call("Target.createTarget", json!({ "url": "about:blank" }))?;
        let tab = json!({ "targetId": tab["targetId"], "flatten": true });
        this.session = Some(this.call("Target.attachToTarget", tab)?["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            this.call(&format!("{domain}.enable"), json!({}))?;
        }
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        this.call("Emulation.setDeviceMetricsOverride", screen)?;
        Ok(this)
    }

    fn receive(&mut self) -> Result<Value> {
        self.messages.recv_timeout(PATIENCE).context("Chromium does not answer")
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.sent += 1;
        let mut message = json!({ "id": self.sent, "method": method, "params": params });
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.process.stdin.as_mut().context("no pipe")?, "{message}\0")?;
        loop {
            let mut reply = self.receive()?;
            if reply["id"] == self.sent {
                ensure!(reply["error"].is_null(), "{method}: {}", reply["error"]);
                return Ok(reply["result"].take());
            }
            self.events.push(reply);
        }
    }

    /// Loads a file, and waits until it has.
    pub fn open(&mut self, page: &Path) -> Result<()> {
        self.events.clear();
        let page =
            page.canonicalize().with_context(|| format!("cannot open {}", page.display()))?;
        let url = format!("file://{}", page.display());
        self.call("Page.navigate", json!({ "url": url }))?;
        while self.events.iter().all(|event| event["method"] != "Page.loadEventFired") {
            let event = self.receive()?;
            self.events.push(event);
        }
        Ok(())
    }

    pub fn evaluate(&mut self, script: &str) -> Result<Value> {
        let mut reply =
            self.call("Runtime.evaluate", json!({ "expression": script, "returnByValue": true }))?;
        ensure!(
            reply["exceptionDetails"].is_null(),
            "`{script}` threw {}",
            reply["result"]["description"]
        );
        Ok(reply["result"]["value"].take())
    }

    pub fn press(&mut self, key: &str) -> Result<()> {
        ["keyDown", "keyUp"].iter().try_for_each(|kind| {
            self.call("Input.dispatchKeyEvent", json!({ "type": kind, "key": key })).map(drop)
        })
    }

    /// Sends mouse events of these `kinds` to the first match of `selector` that starts with `text`.
    pub fn point(&mut self, selector: &str, text: &str, kinds: &[&str]) -> Result<()> {
        let mut event = self.evaluate(&format!(
            "{{ const target = [...document.querySelectorAll({})].find((it) => it.textContent.startsWith({}));
               target.scrollIntoView({{ block: 'nearest' }});
               const {{ x, y, width, height }} = target.getBoundingClientRect();
               ({{ x: x + width / 2, y: y + height / 2, button: 'left', clickCount: 1 }}) }}",
            json!(selector),
            json!(text),
        ))?;
        kinds.iter().try_for_each(|kind| {
            event["type"] = json!(kind);
            self.call("Input.dispatchMouseEvent", event.clone()).map(drop)
        })
    }

    pub fn click(&mut self, selector: &str, text: &str) -> Result<()> {
        self.point(selector, text, &["mousePressed", "mouseReleased"])
    }

    /// The tab as a PNG, with the mouse out of the way.
    pub fn screenshot(&mut self) -> Result<Vec<u8>> {
        self.point("h1", "", &["mouseMoved"])?;
        let reply = self.call("Page.captureScreenshot", json!({}))?;
        Ok(BASE64_STANDARD.decode(reply["data"].as_str().context("no picture")?)?)
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It exits when its pipe closes, which `wait` does first.
        _ = self.process.wait();
    }
}
