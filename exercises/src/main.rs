//! The exercises' runner.

mod budget;
mod catalogue;
mod folder;
mod jobs;
mod verdict;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use lesson::parts::{print, tell};
use lesson::{Error, Result};

use catalogue::{Exercise, Kind};
use folder::Folder;
use verdict::Verdict;

/// Write the kernels yourself. With no command, it shows the next exercise and checks it whenever you save.
#[derive(Parser)]
#[command(
    version,
    after_help = "NAME is an exercise's name or number. Without one, a command takes the first that is not solved.\n\n\
                  Exit status: 0 done, or solved; 1 not solved; 2 bad options or files; 3 no check can run here."
)]
struct Options {
    /// Where your copies and your progress are kept [default: my_exercises, in the checkout]
    #[arg(long, global = true)]
    folder: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Every exercise, and which are solved
    List,
    /// An exercise's statement, and the file to edit
    Show { name: Option<String> },
    /// Check your file once
    Check { name: Option<String> },
    /// One more hint
    Hint { name: Option<String> },
    /// Our solution, with its reasons
    Solution { name: Option<String> },
    /// Start an exercise again; your file is kept in backups/
    Reset { name: Option<String> },
}

struct Course {
    exercises: Vec<Exercise>,
    folder: Folder,
}

fn main() -> ExitCode {
    let outcome = catalogue::all().and_then(|exercises| match std::env::var(jobs::CHECKER_VARIABLE) {
        Ok(name) => jobs::check(catalogue::find(&exercises, &name)?),
        Err(_) => {
            let Options { folder, command } = Options::parse();
            Course { exercises, folder: Folder::open(folder)? }.obey(command)
        }
    });
    outcome.unwrap_or_else(|error| {
        tell(&format!("error: {error}\n"));
        error.kind().exit_status().into()
    })
}

impl Course {
    fn obey(&self, command: Option<Command>) -> Result<ExitCode> {
        match command {
            None => watch::watch(self)?,
            Some(Command::List) => print(&self.list()?)?,
            Some(Command::Show { name }) => print(&self.introduce(self.choose(name)?)?)?,
            Some(Command::Check { name }) => return Ok(u8::from(!self.check(self.choose(name)?)?).into()),
            Some(Command::Hint { name }) => print(&self.hint(self.choose(name)?)?)?,
            Some(Command::Solution { name }) => {
                let Exercise { solution, reasons, .. } = self.choose(name)?;
                print(&format!("{solution}\n{reasons}"))?;
            }
            Some(Command::Reset { name }) => {
                let exercise = self.choose(name)?;
                let kept = self.folder.reset(exercise)?.map(|backup| format!(" Your work is in {}.", backup.display()));
                print(&format!("{} starts afresh.{}\n", exercise.name, kept.unwrap_or_default()))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn choose(&self, name: Option<String>) -> Result<&Exercise> {
        if let Some(name) = name {
            return catalogue::find(&self.exercises, &name);
        }
        let solved = self.folder.progress()?.solved;
        let next = self.exercises.iter().find(|exercise| !solved.contains(exercise.name));
        next.ok_or_else(|| Error::input("every exercise is solved, so name the one that you mean"))
    }

    fn list(&self) -> Result<String> {
        let solved = self.folder.progress()?.solved;
        let line = |Exercise { number, name, title, kind, lesson, .. }: &Exercise| {
            let state = match kind {
                _ if solved.contains(*name) => "solved",
                Kind::Write => "write",
                Kind::Mend => "mend",
                Kind::Speed => "speed up",
            };
            format!("{number:2}  {name:20}{state:10}{lesson:19}{title}\n")
        };
        Ok(String::from_iter(self.exercises.iter().map(line)) + "\n" + &self.tally()?)
    }

    fn tally(&self) -> Result<String> {
        let solved = self.folder.progress()?.solved;
        let count = self.exercises.iter().filter(|exercise| solved.contains(exercise.name)).count();
        Ok(format!("{count} of {} solved.\n", self.exercises.len()))
    }

    fn introduce(&self, exercise: &Exercise) -> Result<String> {
        let (path, count) = (self.folder.copy_of(exercise)?, self.exercises.len());
        Ok(format!(
            "== {} of {count}, {}: {}Edit {}\n",
            exercise.number,
            exercise.name,
            exercise.task(),
            path.display()
        ))
    }

    /// Says what came of it, and returns whether it is solved.
    fn check(&self, exercise: &Exercise) -> Result<bool> {
        let (path, is_first) = (self.folder.copy_of(exercise)?, self.folder.progress()?.solved.is_empty());
        let wait = if is_first { " (the first check may have to fetch NVIDIA's compiler)" } else { "" };
        print(&format!("\nChecking {}{wait}\n", path.display()))?;
        let Verdict { is_solved, text } = Verdict::of(exercise, &path)?;
        if is_solved {
            self.folder.update(|progress| progress.solved.insert(exercise.name.into()))?;
        }
        print(&text).map(|()| is_solved)
    }

    /// Those shown so far, and one more.
    fn hint(&self, Exercise { name, hints, .. }: &Exercise) -> Result<String> {
        let shown = self.folder.update(|progress| {
            let shown = progress.hints.entry((*name).into()).or_default();
            *shown = shown.saturating_add(1).min(hints.len());
            *shown
        })?;
        let line = |(number, hint)| format!("Hint {number} of {}: {hint}\n", hints.len());
        let last =
            if shown == hints.len() { format!("`solution {name}` shows the whole answer.\n") } else { String::new() };
        Ok(String::from_iter((1..=shown).zip(hints).map(line)) + &last)
    }
}
