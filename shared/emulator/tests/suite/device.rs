//! Memory, `printf`, child launches and the other things that are not one instruction.

use emulator::{Device, FindingKind, Launch, MemoryError, MemoryKind, Outcome};
use toolkit::{Image, Source, Target, Toolkit};

use crate::{cases, rendered, run, settings};

const KERNEL: &str = "extern \"C\" __global__ void k(const unsigned* in, unsigned* out)";

fn words(bytes: &[u8], count: usize) -> Vec<u32> {
    bytes.chunks(4).take(count).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect()
}

fn copy_a_word(device: &mut Device, from: u64, to: u64) -> Outcome {
    let ptx = cases::compile(&format!("{KERNEL} {{ *out = *in; }}"));
    let kernel = device.load(&[&ptx]).unwrap().kernel("k").unwrap();
    let arguments = [from.to_le_bytes(), to.to_le_bytes()].concat();
    let launch = Launch { grid: [1; 3], block: [1; 3], arguments: &arguments, ..Launch::default() };
    device.launch(&kernel, &launch, &|_, _| ()).unwrap()
}

fn kinds(outcome: &Outcome) -> Vec<FindingKind> {
    outcome.findings.iter().map(|finding| finding.kind).collect()
}

#[test]
fn every_kind_of_memory_is_guarded_at_both_ends_and_after_it_is_freed() {
    for kind in [MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned] {
        let mut device = Device::new(settings(|_| ()));
        let [from, to] = [0, 1].map(|_| device.allocate(8, kind).unwrap());
        device.write(from, &[1; 8]).unwrap();
        assert_eq!(kinds(&copy_a_word(&mut device, from + 4, to)), []);
        assert_eq!(kinds(&copy_a_word(&mut device, from + 8, to)), [FindingKind::OutOfBounds]);
        assert_eq!(kinds(&copy_a_word(&mut device, from, to - 4)), [FindingKind::OutOfBounds]);
        device.free(from).unwrap();
        device.allocate(8, kind).unwrap();
        assert_eq!(kinds(&copy_a_word(&mut device, from, to)), [FindingKind::UseAfterFree]);
        assert_eq!(device.free(from), Err(MemoryError::BadRange { address: from, bytes: 0 }));
        assert_eq!(device.write(to + 4, &[0; 5]), Err(MemoryError::BadRange { address: to + 4, bytes: 5 }));
    }
}

#[test]
fn a_copy_carries_which_bytes_were_written() {
    let mut device = Device::new(settings(|_| ()));
    let [first, second, out] = [0, 1, 2].map(|_| device.allocate(8, MemoryKind::Device).unwrap());
    device.fill(first, &[7], 4).unwrap();
    device.copy(second, first, 8).unwrap();
    assert_eq!(kinds(&copy_a_word(&mut device, second, out)), []);
    assert_eq!(kinds(&copy_a_word(&mut device, second + 4, out)), [FindingKind::Uninitialized]);
}

#[test]
fn memory_runs_out_at_the_devices_size() {
    let mut device = Device::new(settings(|settings| settings.memory = 100));
    let taken = device.allocate(60, MemoryKind::Device).unwrap();
    assert_eq!(device.allocate(41, MemoryKind::Device), Err(MemoryError::OutOfMemory { needed: 41, free: 40 }));
    device.free(taken).unwrap();
    assert_eq!(device.free_bytes(), 100);
}

#[test]
fn printf_formats_as_c_does_and_in_block_order() {
    let source = format!(
        r#"{KERNEL} {{ printf("%d|%5.2f|%-4s|%03x|%lld|%c|%*u|%.1e|100%%\n", -(int)blockIdx.x, 3.14159f, "ab", 255, 1ll << 40, 'z', 3, 7, 1500.0); }}"#
    );
    let (outcome, _) = run(settings(|_| ()), &cases::compile(&source), &[0], ([3, 1, 1], [1; 3], 0));
    let wanted: String =
        ["0", "-1", "-2"].map(|first| format!("{first}| 3.14|ab  |0ff|1099511627776|z|  7|1.5e+03|100%\n")).concat();
    assert_eq!((rendered(&outcome), outcome.printed), (String::new(), wanted));
}

#[test]
fn children_run_before_tail_launches() {
    let text = format!(
        "__global__ void append(unsigned* out, unsigned digit) {{
            *out = *out * 10 + digit;
            if (digit == 1) append<<<1, 1>>>(out, 2);
        }}
        {KERNEL} {{
            append<<<1, 1, 0, cudaStreamTailLaunch>>>(out, 3);
            append<<<1, 1>>>(out, 1);
            append<<<1, 2000>>>(out, 9);
            out[1] = cudaGetLastError();
        }}"
    );
    let compiled = Toolkit::for_target(Target::Emulator).unwrap().compile(&Source::new("case.cu", text).relocatable());
    let Image::Ptx(ptx) = compiled.unwrap().image else { panic!("the emulator's target is PTX") };
    let (outcome, output) = run(settings(|_| ()), &ptx, &[0], ([1; 3], [1; 3], 0));
    assert_eq!((rendered(&outcome), words(&output, 2)), (String::new(), vec![123, 9]));
}

#[test]
fn texts_are_linked_by_name() {
    let header = ".version 8.0 .target sm_80 .address_size 64";
    let library = format!("{header} .visible .func (.reg .u32 %y) twice(.reg .u32 %x) {{ add.u32 %y, %x, %x; ret; }}");
    let program = format!(
        "{header} .extern .func (.reg .u32 %y) twice(.reg .u32 %x); .global .u32 value[2][2] = {{{{1}}, {{21}}}};
        .entry k() {{ .reg .u32 %r; ld.global.u32 %r, [value + 2 * 4]; call (%r), twice, (%r); st.global.u32 [value], %r; }}"
    );
    let mut device = Device::new(settings(|_| ()));
    assert!(device.load(&[&program]).unwrap_err().to_string().contains("`twice` is not defined"));
    let module = device.load(&[&program, &library]).unwrap();
    let launch = Launch { grid: [1; 3], block: [1; 3], ..Launch::default() };
    device.launch(&module.kernel("k").unwrap(), &launch, &|_, _| ()).unwrap();
    let mut value = [0; 16];
    device.read(module.variable("value").unwrap().address, &mut value).unwrap();
    assert_eq!(words(&value, 4), [42, 0, 21, 0]);
}

#[test]
fn tickets_are_drawn_in_the_same_order_on_every_run() {
    let ptx = cases::compile(&format!("{KERNEL} {{ out[1 + atomicAdd(out, 1)] = blockIdx.x; }}"));
    let (_, output) = run(settings(|settings| settings.threads = 4), &ptx, &[0], ([2000, 1, 1], [1; 3], 0));
    assert_eq!(words(&output, 2001)[1..], (0..2000).collect::<Vec<_>>());
}

#[test]
fn lanes_reconverge_after_a_divergent_loop() {
    let source = format!(
        "{KERNEL} {{
            unsigned n = threadIdx.x + 1, steps = 0;
            while (n != 1) {{ if (n & 1) {{ n = 3 * n + in[0]; continue; }} n /= 2; if (++steps > 40) break; }}
            out[threadIdx.x] = steps;
        }}"
    );
    let (outcome, _) = run(settings(|_| ()), &cases::compile(&source), &[1, 0, 0, 0], ([1; 3], [32, 1, 1], 0));
    assert_eq!((outcome.counters.global_store.requests, outcome.counters.global_store.transactions), (1, 4));
    assert!(outcome.counters.active_lanes < 24 * outcome.counters.instructions);
}
