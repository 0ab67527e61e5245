//! A place that keeps backups: a folder of this machine, or a prefix of a bucket.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kubewright_model::backup::{self, ENCRYPTED_ENDING, ENDING, FORMAT, Header, Record};
use kubewright_model::format::{from_versioned, versioned};
use kubewright_model::{Context, Error, Result};

use crate::Partial;
use crate::s3::Bucket;

const LARGEST_RECORD: u64 = 1 << 20;

pub enum Store {
    Folder(PathBuf),
    Bucket(Box<Bucket>),
}

impl Store {
    /// The store that `place` names, and the name of the backup if it names one. A bucket's credentials are the
    /// environment's.
    pub fn at(place: &str) -> Result<(Self, Option<String>)> {
        Self::with_variables(place, &|name| std::env::var(name).ok())
    }

    pub fn with_variables(place: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<(Self, Option<String>)> {
        if let Some(rest) = place.strip_prefix("s3://") {
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            let (prefix, name) = if is_archive(key) { key.rsplit_once('/').unwrap_or(("", key)) } else { (key, "") };
            let prefix = Some(prefix.trim_matches('/')).filter(|it| !it.is_empty()).map(|it| format!("{it}/"));
            let bucket = Bucket::new(bucket, &prefix.unwrap_or_default(), variable)?;
            return Ok((Self::Bucket(bucket.into()), Some(name.to_owned()).filter(|name| !name.is_empty())));
        }
        if place.contains("://") || place.is_empty() {
            return Err(Error::new("a place for backups is a path, or s3://BUCKET/PREFIX"));
        }
        // What is not there yet is a folder, unless its name has an ending.
        let path = Path::new(place);
        let is_file = !place.ends_with('/') && !path.is_dir() && (path.exists() || path.extension().is_some());
        Ok(match path.file_name().filter(|_| is_file) {
            Some(name) => {
                (Self::Folder(Path::new(".").join(path).with_file_name("")), Some(name.to_string_lossy().into_owned()))
            }
            None => (Self::Folder(path.to_owned()), None),
        })
    }

    /// Where a backup of this name is, as a command takes it.
    pub fn place_of(&self, name: &str) -> String {
        match self {
            Self::Folder(folder) => folder.join(name).display().to_string().trim_start_matches("./").to_owned(),
            Self::Bucket(bucket) => format!("s3://{}/{}{name}", bucket.name(), bucket.prefix),
        }
    }

    /// Oldest first. A record counts only beside a file of the size that it gives.
    pub fn list(&self) -> Result<Vec<Record>> {
        let (files, mut records) = (self.files().context(format!("cannot list {}", self.place_of("")))?, Vec::new());
        for (name, size) in &files {
            let has_record = files.iter().any(|(other, _)| other.strip_suffix(".json") == Some(name));
            let kept = has_record.then(|| self.record(name)).flatten().filter(|it| it.size == *size);
            let bare = || Record { size: *size, is_encrypted: name.ends_with(".age"), ..Record::default() };
            records.extend(kept.or_else(|| is_archive(name).then(bare)).map(|it| Record { name: name.clone(), ..it }));
        }
        records.sort_by_key(|record| (record.created(), record.name.clone()));
        Ok(records)
    }

    pub fn record(&self, name: &str) -> Option<Record> {
        let mut text = Vec::new();
        self.open(&format!("{name}.json")).ok()?.take(LARGEST_RECORD).read_to_end(&mut text).ok()?;
        from_versioned(name, &text, FORMAT).ok()
    }

    pub fn open(&self, name: &str) -> Result<Box<dyn Read>> {
        let opened = match self {
            Self::Folder(folder) if folder.join(name).is_dir() => Err(Error::new("it is a folder")),
            Self::Folder(folder) => {
                File::open(folder.join(name)).map(|it| Box::new(it) as _).map_err(|it| Error::new(it.to_string()))
            }
            Self::Bucket(bucket) => bucket.get(name).map(|it| Box::new(it) as _),
        };
        opened.context(format!("cannot read {}", self.place_of(name)))
    }

    /// Fails unless the store answers, and has nothing of this name.
    pub fn require_room(&self, name: Option<&str>) -> Result<()> {
        let files = self.files().context(format!("cannot use {}", self.place_of("")))?;
        match files
            .iter()
            .find(|(own, _)| name.is_some_and(|name| own == name || own.strip_suffix(".json") == Some(name)))
        {
            Some((own, _)) => {
                Err(Error::with_help(format!("{} is there already", self.place_of(own)), "choose another name"))
            }
            None => Ok(()),
        }
    }

    /// Takes the archive that `record` describes. Unless all of it arrives, nothing has its name.
    pub fn put(&self, record: &Record, archive: &mut dyn Read) -> Result<()> {
        self.require_room(Some(&record.name))?;
        self.write(&record.name, &mut Exactly(archive, record.size), false).and_then(|()| self.note(record))
    }

    /// Writes the record of an archive that is there.
    pub fn note(&self, record: &Record) -> Result<()> {
        self.write(&format!("{}.json", record.name), &mut versioned(record, FORMAT).as_bytes(), true)
    }

    /// Removes the backups that [`backup::expired`] gives, and says which.
    pub fn prune(&self, newest: &Header, keep: usize) -> Result<Vec<String>> {
        let names = Vec::from_iter(backup::expired(&self.list()?, newest, keep).iter().map(|it| it.name.clone()));
        for name in names.iter().flat_map(|name| [name.clone(), format!("{name}.json")]) {
            let removed = match self {
                Self::Folder(folder) => fs::remove_file(folder.join(&name)).map_err(|it| Error::new(it.to_string())),
                Self::Bucket(bucket) => bucket.delete(&name),
            };
            removed.context(format!("cannot remove {}", self.place_of(&name)))?;
        }
        Ok(names)
    }

    fn files(&self) -> Result<Vec<(String, u64)>> {
        let entries = match self {
            Self::Bucket(bucket) => return bucket.list(),
            Self::Folder(folder) if !folder.exists() => return Ok(Vec::new()),
            Self::Folder(folder) => fs::read_dir(folder).map_err(|error| Error::new(error.to_string()))?,
        };
        let file = |entry: fs::DirEntry| {
            Some((
                entry.file_name().into_string().ok()?,
                fs::metadata(entry.path()).ok().filter(|it| it.is_file())?.len(),
            ))
        };
        Ok(entries.flatten().filter_map(file).collect())
    }

    fn write(&self, name: &str, bytes: &mut dyn Read, replaces: bool) -> Result<()> {
        let doing = format!("cannot write {}", self.place_of(name));
        match self {
            Self::Bucket(bucket) => bucket.put(name, bytes).context(doing),
            Self::Folder(folder) => {
                let partial = Partial::begin(folder).context(&doing)?;
                io::copy(bytes, &mut partial.file()).context(&doing)?;
                partial.name(&folder.join(name), replaces).context(doing)
            }
        }
    }
}

fn is_archive(name: &str) -> bool {
    [ENDING, ENCRYPTED_ENDING].iter().any(|ending| name.ends_with(ending))
}

/// A stream that fails if it ends before so many more bytes.
struct Exactly<'a>(&'a mut dyn Read, u64);

impl Read for Exactly<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.take(self.1).read(buffer)?;
        self.1 -= count as u64;
        if count == 0 && self.1 > 0 && !buffer.is_empty() {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(count)
        }
    }
}
