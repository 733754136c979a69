//! Merges profiles with libprofvet, salvaging damaged ones, and lists the functions.
//!
//!     rustc --edition 2021 summary.rs $(pkg-config --libs profvet)
//!     ./summary OUTPUT INPUT...

use std::ffi::{c_char, c_int, CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::process::ExitCode;
use std::slice;

#[repr(C)]
struct Job([u8; 0]);
#[repr(C)]
struct Outcome([u8; 0]);
#[repr(C)]
struct Profile([u8; 0]);

/// The start of `profvet_finding`. Later releases may add fields at its end.
#[repr(C)]
struct Finding {
    rule: *const c_char,
    message: *const c_char,
    cause: *const c_char,
    remedy: *const c_char,
    file: *const c_char,
    function: *const c_char,
    offset: i64,
    line: i64,
    count: u64,
    severity: c_int,
}

extern "C" {
    fn profvet_job_new() -> *mut Job;
    fn profvet_job_free(job: *mut Job);
    fn profvet_job_add_path(job: *mut Job, path: *const c_char, weight: u64) -> c_int;
    fn profvet_job_set(job: *mut Job, option: *const c_char, value: *const c_char) -> c_int;
    fn profvet_merge(job: *const Job) -> *mut Outcome;
    fn profvet_result_free(result: *mut Outcome);
    fn profvet_result_ok(result: *const Outcome) -> c_int;
    fn profvet_result_finding(result: *const Outcome, index: usize) -> *const Finding;
    fn profvet_result_profile(result: *const Outcome) -> *const Profile;
    fn profvet_profile_functions(profile: *const Profile) -> usize;
    fn profvet_function_name(of: *const Profile, index: usize, size: *mut usize) -> *const u8;
    fn profvet_function_counters(of: *const Profile, index: usize, size: *mut usize) -> *const u64;
}

/// Owns a result. What is borrowed from it cannot outlive it.
struct Merged(*mut Outcome);

impl Merged {
    fn new(output: &CStr, inputs: &[CString]) -> Merged {
        // SAFETY: the library copies each string, and the result does not depend on the job.
        unsafe {
            let job = profvet_job_new();
            for path in inputs {
                profvet_job_add_path(job, path.as_ptr(), 1);
            }
            profvet_job_set(job, c"salvage".as_ptr(), c"true".as_ptr());
            profvet_job_set(job, c"output".as_ptr(), output.as_ptr());
            let result = profvet_merge(job);
            profvet_job_free(job);
            Merged(result)
        }
    }

    fn ok(&self) -> bool {
        // SAFETY: the result lives as long as `self`.
        unsafe { profvet_result_ok(self.0) != 0 }
    }

    /// The file, message and rule of each finding.
    fn findings(&self) -> impl Iterator<Item = [&[u8]; 3]> {
        // SAFETY: a finding's strings are never null, and live as long as the result.
        (0..).map_while(|index| unsafe {
            let it = profvet_result_finding(self.0, index).as_ref()?;
            Some([it.file, it.message, it.rule].map(|text| CStr::from_ptr(text).to_bytes()))
        })
    }

    /// The name and counters of each function.
    fn functions(&self) -> impl Iterator<Item = (&[u8], &[u64])> {
        // SAFETY: for an index in range the arrays are not null, and live as long as the result.
        unsafe {
            let profile = profvet_result_profile(self.0);
            (0..profvet_profile_functions(profile)).map(move |index| {
                let (mut name_size, mut size) = (0, 0);
                let name = profvet_function_name(profile, index, &mut name_size);
                let counters = profvet_function_counters(profile, index, &mut size);
                (slice::from_raw_parts(name, name_size), slice::from_raw_parts(counters, size))
            })
        }
    }
}

impl Drop for Merged {
    fn drop(&mut self) {
        // SAFETY: nothing else frees the result.
        unsafe { profvet_result_free(self.0) }
    }
}

fn main() -> ExitCode {
    let paths: Vec<CString> = std::env::args_os()
        .skip(1)
        .map(|path| CString::new(path.into_vec()).expect("an argument holds no zero byte"))
        .collect();
    let Some((output, inputs)) = paths.split_first() else {
        eprintln!("usage: summary OUTPUT INPUT...");
        return ExitCode::FAILURE;
    };
    let merged = Merged::new(output, inputs);
    for finding in merged.findings() {
        let [file, message, rule] = finding.map(|text| text.escape_ascii());
        eprintln!("{file}: {message} [{rule}]");
    }
    for (name, counters) in merged.functions() {
        println!("{} {counters:?}", name.escape_ascii());
    }
    if merged.ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
