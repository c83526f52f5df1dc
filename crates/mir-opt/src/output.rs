//! Output that appears whole or not at all.
//!
//! Text for a file goes to a draft beside it as it is made, and the draft takes the file's place at
//! the end. Text for a stream or a device cannot be taken back, so it waits in memory.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::NamedTempFile;

use crate::failure::Failure;
use crate::streams::{Stream, Streams, write_all};

/// Text on its way to a file or to standard output. Dropping it leaves no trace.
pub(crate) struct Output<'a> {
    path: Option<&'a Path>,
    state: State,
}

enum State {
    Draft { draft: BufWriter<NamedTempFile>, target: PathBuf },
    Held { texts: Vec<String>, device: Option<File> },
    Failed(io::Error),
}

impl<'a> Output<'a> {
    /// With no `path`, the text is for standard output.
    pub(crate) fn new(path: Option<&'a Path>) -> Result<Self, Failure> {
        let state = match path {
            Some(path) => open(path).map_err(|error| cannot_write(path, &error))?,
            None => State::Held { texts: Vec::new(), device: None },
        };
        Ok(Self { path, state })
    }

    pub(crate) fn push(&mut self, text: String) {
        match &mut self.state {
            State::Draft { draft, .. } => {
                if let Err(error) = draft.write_all(text.as_bytes()) {
                    self.state = State::Failed(error);
                }
            }
            State::Held { texts, .. } => texts.push(text.into_boxed_str().into()),
            State::Failed(_) => {}
        }
    }

    /// Commits `outputs` in such an order that no file is replaced if writing one of them fails.
    pub(crate) fn commit_all(mut outputs: Vec<Self>, streams: &mut Streams) -> Result<(), Failure> {
        for output in &mut outputs {
            if let State::Draft { draft, .. } = &mut output.state
                && let Err(error) = draft.flush()
            {
                output.state = State::Failed(error);
            }
        }
        outputs.sort_by_key(|output| match output.state {
            State::Failed(_) => 0,
            State::Held { .. } => 1,
            State::Draft { .. } => 2,
        });
        outputs.into_iter().try_for_each(|output| output.commit(streams))
    }

    pub(crate) fn commit(self, streams: &mut Streams) -> Result<(), Failure> {
        let outcome = match self.state {
            State::Draft { draft, target } => {
                let draft = draft.into_inner().map_err(io::Error::from);
                draft.and_then(|draft| Ok(_ = draft.persist(target)?))
            }
            State::Held { texts, device: Some(mut device) } => write_all(&mut device, &texts),
            State::Held { texts, device: None } => {
                return streams.write_all(Stream::Output, &texts);
            }
            State::Failed(error) => Err(error),
        };
        outcome.map_err(|error| cannot_write(self.path.unwrap_or(Path::new("-")), &error))
    }
}

fn open(path: &Path) -> io::Result<State> {
    let held = |device| Ok(State::Held { texts: Vec::new(), device: Some(device) });
    let (target, permissions) = match File::options().write(true).open(path) {
        Ok(device) if !device.metadata()?.is_file() => return held(device),
        Ok(old) => {
            let (permissions, old) = (old.metadata()?.permissions(), Handle::from_file(old)?);
            // After `-o /dev/stdout >> log`, what the shell has put in the file must stay.
            match [Handle::stdout(), Handle::stderr()].into_iter().flatten().find(|it| *it == old) {
                Some(stream) => return held(stream.as_file().try_clone()?),
                None => (path.canonicalize()?, Some(permissions)),
            }
        }
        Err(error) if error.kind() == ErrorKind::NotFound => match path.read_link() {
            Ok(linked) => return open(&path.with_file_name(linked)),
            Err(_) if ends_in_a_name(path) => (std::path::absolute(path)?, None),
            Err(_) => return Err(error),
        },
        Err(error) => return Err(error),
    };
    let folder = target.parent().ok_or(ErrorKind::IsADirectory)?;
    let draft = tempfile::Builder::new()
        .prefix(".mir-opt")
        .make_in(folder, |path| File::create_new(path))?;
    permissions.map_or(Ok(()), |permissions| draft.as_file().set_permissions(permissions))?;
    Ok(State::Draft { draft: BufWriter::with_capacity(1 << 16, draft), target })
}

/// `gone/` and `gone/.` name a folder, though `Path` takes `gone` for their file.
fn ends_in_a_name(path: &Path) -> bool {
    let written = path.as_os_str().as_encoded_bytes();
    path.file_name().is_some_and(|name| written.ends_with(name.as_encoded_bytes()))
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    let (cause, help) = match error.kind() {
        ErrorKind::NotFound => ("its folder does not exist".into(), "create the folder first"),
        ErrorKind::IsADirectory => ("it is a folder".into(), "name a file in it"),
        kind => (kind.to_string(), "name a place that you may write to, and that has room"),
    };
    Failure::new(format!("cannot write `{}`: {cause}", path.display()), help)
}
