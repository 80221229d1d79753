//! Downloads a data set once, into the cache.

use std::path::PathBuf;
use std::time::Duration;

use application::files;
use lesson::{Error, Result};
use sha2::{Digest, Sha256};

use crate::dataset::FILES;

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Known {
    Mnist,
    FashionMnist,
}

impl Known {
    /// Its folder in the cache, a public mirror, and the SHA-256 of each of the [`FILES`] once unpacked.
    fn facts(self) -> (&'static str, &'static str, [&'static str; 4]) {
        match self {
            Self::Mnist => (
                "mnist",
                "https://ossci-datasets.s3.amazonaws.com/mnist",
                [
                    "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
                    "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
                    "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
                    "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
                ],
            ),
            Self::FashionMnist => (
                "fashion-mnist",
                "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
                [
                    "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
                    "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
                    "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
                    "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
                ],
            ),
        }
    }

    /// The folder that holds its files. Those that are missing there, or damaged, are fetched.
    pub fn folder(self, mirror: Option<&str>) -> Result<PathBuf> {
        let (name, public_mirror, digests) = self.facts();
        let cache =
            toolkit::cache_folder().ok_or_else(|| Error::input("there is no home for the cache; give --data"))?;
        let folder = cache.join("data").join(name);
        for (file, digest) in FILES.into_iter().zip(digests) {
            let is_known = |bytes: Vec<u8>| files::unpack(bytes).is_ok_and(|bytes| sha256(&bytes) == digest);
            let path = folder.join(format!("{file}.gz"));
            if std::fs::read(&path).is_ok_and(is_known) {
                continue;
            }
            let url = format!("{}/{file}.gz", mirror.unwrap_or(public_mirror).trim_end_matches('/'));
            let bytes = download(&url).map_err(|cause| {
                Error::unavailable(format!(
                    "cannot download {url}: {cause}. Give --data a folder, or try another --mirror"
                ))
            })?;
            if !is_known(bytes.clone()) {
                return Err(Error::unavailable(format!("{url} is not the known file of {name}: its SHA-256 differs")));
            }
            std::fs::create_dir_all(&folder)
                .map_err(|cause| Error::input(format!("cannot make {}: {cause}", folder.display())))?;
            files::write(&path, &bytes)?;
        }
        Ok(folder)
    }
}

fn download(url: &str) -> Result<Vec<u8>, String> {
    if toolkit::is_offline() {
        return Err("CUDA_KERNELS_OFFLINE forbids it".into());
    }
    application::say(&format!("Downloading {url}"));
    let (to_start, to_end) = (Some(Duration::from_secs(30)), Some(Duration::from_secs(1200)));
    let request =
        ureq::get(url).config().timeout_connect(to_start).timeout_recv_response(to_start).timeout_recv_body(to_end);
    let mut response = request.build().call().map_err(|cause| cause.to_string())?;
    response.body_mut().with_config().limit(1 << 27).read_to_vec().map_err(|cause| cause.to_string())
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
