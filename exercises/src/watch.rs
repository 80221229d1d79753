//! Shows the next exercise, and checks it whenever its file is saved.

use std::fs;
use std::io::stdin;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use lesson::Result;
use lesson::parts::print;

use crate::Course;
use crate::catalogue::{Exercise, Kind};

const PAUSE: Duration = Duration::from_millis(150);
const KEYS: &str = "Save the file to check it, or type h (hint), s (skip) or q (quit), and Enter.\n";

pub fn watch(course: &Course) -> Result<()> {
    let (sender, typed) = mpsc::channel();
    std::thread::spawn(move || stdin().lines().map_while(std::io::Result::ok).try_for_each(|line| sender.send(line)));
    for exercise in &course.exercises {
        if !course.folder.progress()?.solved.contains(exercise.name) && !attend(course, exercise, &typed)? {
            return Ok(());
        }
    }
    print(&course.tally()?)
}

/// Stays with one exercise. Returns whether to go on to the next.
fn attend(course: &Course, exercise: &Exercise, typed: &Receiver<String>) -> Result<bool> {
    let path = course.folder.copy_of(exercise)?;
    print(&format!("\n{}\n", course.introduce(exercise)?))?;
    // An empty stub has nothing to tell, but a bug's report is where its exercise starts.
    let mut checked = (exercise.kind == Kind::Write).then(|| exercise.fresh_copy().into_bytes());
    let mut seen = fs::read(&path).ok();
    if seen == checked {
        print(KEYS)?;
    }
    loop {
        // An editor may empty or remove the file while it saves, so it must stay the same for a moment.
        let now = fs::read(&path).ok();
        if now.is_some() && now == seen && now != checked {
            checked.clone_from(&now);
            if course.check(exercise)? {
                return print(&format!("`solution {}` shows ours, with its reasons.\n", exercise.name)).map(|()| true);
            }
            print(&format!("\n{KEYS}"))?;
        }
        seen = now;
        match typed.recv_timeout(PAUSE).map(|line| line.trim().to_lowercase()).as_deref() {
            Ok("h" | "hint") => print(&course.hint(exercise)?)?,
            Ok("s" | "skip") => return Ok(true),
            Ok("q" | "quit") => return Ok(false),
            Ok(_) => print(KEYS)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => std::thread::sleep(PAUSE),
        }
    }
}
