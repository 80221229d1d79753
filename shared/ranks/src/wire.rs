//! Messages between ranks: JSON, after its length.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Enough for the addresses of a million ranks. What claims to be longer comes from some other program.
const LONGEST: usize = 1 << 26;

pub fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    socket.write_all(&[&(json.len() as u32).to_le_bytes(), &json[..]].concat())
}

pub fn receive<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let length = Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= LONGEST);
    let mut json = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    socket.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
