//! Planted bugs are found on their lines, and correct kernels that look suspicious are left alone.

use emulator::{Device, Finding, FindingKind, Launch, LaunchError, MemoryKind, Outcome};

use crate::{assert_all, cases, rendered, run, settings};

#[test]
fn planted_bugs_are_found_and_correct_kernels_are_not_accused() {
    assert_all(&cases::kernels("faults.cu"), |case| {
        let ptx = case.ptx();
        let [one, four] = [1, 4].map(|threads| {
            let settings = settings(|settings| (settings.threads, settings.budget) = (threads, 1_000_000));
            run(settings, &ptx, &case.input, case.shape())
        });
        let (outcome, report) = (&one.0, rendered(&one.0));
        let is_fatal = outcome.findings.iter().any(|finding| finding.fatal);
        if outcome.findings != four.0.findings || (!is_fatal && (one.1 != four.1 || outcome.lines != four.0.lines)) {
            return Some(format!("one thread and four differ:\n{report}\n{}", rendered(&four.0)));
        }
        let is_marked = |line: u32| case.source.lines().nth(line as usize - 1).unwrap().ends_with("// fault");
        let hint = case.setting("hint").unwrap_or_default().replace('_', " ");
        let holds = |findings: &[Finding], setting| match case.setting(setting) {
            None => findings.is_empty(),
            Some(kind) => findings.iter().any(|finding| {
                finding.kind.to_string().starts_with(&kind.replace('_', " "))
                    && finding.sites.iter().all(|site| is_marked(site.location.source[0].line))
                    && finding.hint.contains(&hint)
            }),
        };
        if !holds(&outcome.findings, "fault") {
            return Some(format!("{:?} is expected on the marked lines:\n{report}", case.setting("fault")));
        }
        let warns_rightly = case.setting("fault").is_some() || holds(&outcome.warnings, "warning");
        (!warns_rightly).then(|| format!("the warnings are {:?}", outcome.warnings))
    });
}

#[test]
fn a_report_names_both_sides_and_quotes_their_lines() {
    let source = "extern \"C\" __global__ void k(const unsigned* in, unsigned* out) {
        __shared__ unsigned tile[64];
        tile[threadIdx.x] = 7 + threadIdx.x;
        out[threadIdx.x] = tile[threadIdx.x % 32];
    }";
    let (outcome, _) = run(settings(|_| ()), &cases::compile(source), &[0], ([1; 3], [64, 1, 1], 0));
    let [finding] = &outcome.findings[..] else { panic!("{}", rendered(&outcome)) };
    let report = finding.render(&|line| source.lines().nth(line.line as usize - 1).map(String::from));
    for part in [
        "race in kernel `k`: nothing orders two warps of a block at offset 0 of the shared array `tile` (256 bytes)",
        "case.cu:3: block (0, 0, 0), thread (0, 0, 0) writes\n      tile[threadIdx.x] = 7 + threadIdx.x;",
        "case.cu:4: block (0, 0, 0), thread (32, 0, 0) reads\n      out[threadIdx.x] = tile[threadIdx.x % 32];",
        "hint: Put `__syncthreads()`",
    ] {
        assert!(report.contains(part), "{report}");
    }
    assert!(!finding.fatal);
}

/// Runs one block of the kernel `name`, whose argument is `pointer`, or else a megabyte of zeros.
fn launch(source: &str, name: &str, threads: u32, pointer: Option<u64>) -> Result<Outcome, LaunchError> {
    let mut device = Device::new(settings(|_| ()));
    let kernel = device.load(&[&cases::compile(source)]).unwrap().kernel(name).unwrap();
    let zeros = device.allocate(1 << 20, MemoryKind::Device).unwrap();
    device.fill(zeros, &[0], 1 << 20).unwrap();
    let arguments = pointer.unwrap_or(zeros).to_le_bytes();
    let launch = Launch { grid: [1; 3], block: [threads, 1, 1], arguments: &arguments, ..Launch::default() };
    device.launch(&kernel, &launch, &|_, _| ())
}

#[test]
fn a_host_pointer_is_named_and_so_is_a_template() {
    let source = "template <class T> __global__ void clear(T* x) { *x = 0; } template __global__ void clear(float*);";
    let on_host = Box::new(0f32);
    let report = rendered(&launch(source, "_Z5clearIfEvPT_", 1, Some(&raw const *on_host as u64)).unwrap());
    assert!(report.contains("in kernel `clear<float>`") && report.contains("which is host memory"), "{report}");
}

#[test]
fn a_block_whose_registers_cannot_fit_is_refused() {
    let source = |bounds: &str| {
        format!(
            "extern \"C\" __global__ void {bounds} k(float* x) {{
                float held[160];
                _Pragma(\"unroll\") for (int i = 0; i < 160; i++) held[i] = x[i * 1024 + threadIdx.x];
                _Pragma(\"unroll 1\") for (int round = 0; round < x[200000]; round++)
                    _Pragma(\"unroll\") for (int i = 0; i < 160; i++) held[i] = held[i] * held[(i + 7) % 160] + 1;
                _Pragma(\"unroll\") for (int i = 0; i < 160; i++) x[i * 1024 + threadIdx.x] = held[i];
            }}"
        )
    };
    let refusal = launch(&source(""), "k", 1024, None).unwrap_err().to_string();
    assert!(refusal.contains("registers for each of 1024 threads"), "{refusal}");
    assert!(launch(&source(""), "k", 256, None).is_ok());
    assert!(launch(&source("__launch_bounds__(1024)"), "k", 1024, None).is_ok());
}

#[test]
fn a_loop_that_ends_may_outlast_the_budget() {
    let source = "extern \"C\" __global__ void k(unsigned* x) {
        unsigned v = x[0];
        _Pragma(\"unroll 1\") for (unsigned round = 0; round < x[1] + 2; ++round)
            _Pragma(\"unroll 1\") for (unsigned i = 0; i < x[2] + 14000000; ++i) v = v * 3 + i;
        x[3] = v;
    }";
    let outcome = launch(source, "k", 1, None).unwrap();
    assert_eq!(rendered(&outcome), "");
    assert!(outcome.counters.instructions > settings(|_| ()).budget);
}

#[test]
fn an_endless_loop_of_slow_instructions_is_stopped_at_the_default_budget() {
    let source = r#"extern "C" __global__ void k(unsigned* x) {
        for (unsigned char i = 0; i < *x + 1000; ++i) printf("step %d\n", i);
    }"#;
    let outcome = launch(source, "k", 32, None).unwrap();
    assert_eq!(outcome.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(), [FindingKind::EndlessLoop]);
}

#[test]
fn a_loop_with_no_counter_may_outlast_the_budget() {
    let source = "extern \"C\" __global__ void k(unsigned* x) {
        unsigned state = x[0], v = 0;
        _Pragma(\"unroll 1\") do {
            state = (state * 1664525 + 1013904223) % (1 << 20);
            _Pragma(\"unroll\") for (int k = 0; k < 110; ++k) v = v * v + state;
        } while (state != x[0]);
        x[1] = v;
    }";
    let outcome = launch(source, "k", 1, None).unwrap();
    assert_eq!(rendered(&outcome), "");
    assert!(outcome.counters.instructions > settings(|_| ()).budget);
}

#[test]
fn a_walk_may_outlast_the_budget_unless_it_goes_in_circles() {
    let source = |last: &str| {
        format!(
            "extern \"C\" __global__ void k(unsigned* next) {{
                for (unsigned i = 0; i < 100000; ++i) next[i] = i + 1 < 100000 ? i + 1 : {last};
                unsigned v = 0;
                for (unsigned i = 0; next[i] >> 31 == 0; i = next[i]) {{
                    _Pragma(\"unroll\") for (int k = 0; k < 600; ++k) v = v * v + i;
                }}
                next[0] = v;
            }}"
        )
    };
    let kinds =
        |last| launch(&source(last), "k", 1, None).unwrap().findings.iter().map(|found| found.kind).collect::<Vec<_>>();
    assert_eq!((kinds("~0u"), kinds("99000")), (vec![], vec![FindingKind::EndlessLoop]));
}

#[test]
fn padding_is_allowed_for_where_a_parameter_points_to_a_struct() {
    let source = |pixel: &str| {
        format!(
            "struct __align__(4) Rgb {{ unsigned char x, y, z; }};
            __global__ void k({pixel}* out) {{
                __shared__ {pixel} s[32];
                s[threadIdx.x].x = s[threadIdx.x].y = s[threadIdx.x].z = threadIdx.x;
                __syncthreads();
                *(unsigned*)&out[threadIdx.x] = *(unsigned*)&s[threadIdx.x ^ 1];
            }}"
        )
    };
    assert_eq!(rendered(&launch(&source("Rgb"), "_Z1kP3Rgb", 32, None).unwrap()), "");
    assert!(rendered(&launch(&source("uchar4"), "_Z1kP6uchar4", 32, None).unwrap()).contains("only partly written"));
}

#[test]
fn each_local_array_of_a_debug_build_has_its_own_bounds() {
    let report = |bound: &str| {
        let source = format!(
            "struct Pair {{ double first; float second[3]; }};
            template <int N> __device__ __forceinline__ void fill(float (&values)[N]) {{
                for (int i = 0; i {bound} N; i++) values[i] = i;
            }}
            extern \"C\" __global__ void k(const unsigned* in, float* out) {{
                float odd[3], grid[2][2] = {{{{1, 2}}, {{3, 4}}}};
                Pair pair = {{5}};
                fill(odd);
                *out = odd[2] + grid[in[0] & 1][1] + pair.first + pair.second[in[0] & 1];
            }}"
        );
        let source = toolkit::Source::new("case.cu", source).flag("-G");
        let compiled = toolkit::Toolkit::for_target(toolkit::Target::Emulator).unwrap().compile(&source).unwrap();
        let toolkit::Image::Ptx(ptx) = compiled.image else { panic!() };
        let (outcome, out) = run(settings(|_| ()), &ptx, &[1; 4], ([1; 3], [1; 3], 0));
        (rendered(&outcome), f32::from_le_bytes(out[..4].try_into().unwrap()))
    };
    assert_eq!(report("<"), (String::new(), 11.0));
    let (overrun, _) = report("<=");
    assert!(
        overrun.contains("offset 12 of the local variable `odd` (12 bytes)") && overrun.contains("case.cu:3"),
        "{overrun}"
    );
}
