//! Adds two arrays on the GPU, with a kernel written in Rust. Needs CUDA 12.8 or newer.
//!
//! This file is compiled twice: by build.rs for the GPU, and then by Cargo for the host.
#![cfg_attr(target_arch = "nvptx64", no_std, feature(abi_ptx, stdarch_nvptx))]

#[cfg(target_arch = "nvptx64")]
mod device {
    use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x, trap};

    /// # Safety
    /// Each array holds `n` floats, and `sum` overlaps neither of the others.
    #[unsafe(no_mangle)] // the host finds the kernel by its name
    unsafe extern "ptx-kernel" fn add_one_each(
        a: *const f32,
        b: *const f32,
        sum: *mut f32,
        n: usize,
    ) {
        unsafe {
            let i = _block_idx_x() as usize * _block_dim_x() as usize + _thread_idx_x() as usize;
            if i < n {
                *sum.add(i) = *a.add(i) + *b.add(i);
            }
        }
    }

    /// A panic stops the kernel, and the host's next wait returns an error.
    #[panic_handler]
    fn panic(_: &core::panic::PanicInfo) -> ! {
        unsafe { trap() }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
    use std::ptr::null_mut;

    type Pointer = *mut c_void;
    #[repr(C)]
    struct Dim3(c_uint, c_uint, c_uint);
    const HOST_TO_DEVICE: c_int = 1;
    const DEVICE_TO_HOST: c_int = 2;

    // The CUDA runtime is a C library. The crates `cust` and `cudarc` wrap calls like these.
    #[link(name = "cudart")]
    unsafe extern "C" {
        safe fn cudaGetErrorString(error: c_int) -> *const c_char;
        fn cudaMalloc(pointer: &mut Pointer, bytes: usize) -> c_int;
        fn cudaFree(pointer: Pointer) -> c_int;
        fn cudaMemcpy(to: Pointer, from: *const c_void, bytes: usize, direction: c_int) -> c_int;
        fn cudaLibraryLoadData(
            library: &mut Pointer,
            code: *const c_char,
            jit_options: Pointer,
            jit_values: Pointer,
            jit_count: c_uint,
            options: Pointer,
            values: Pointer,
            count: c_uint,
        ) -> c_int;
        fn cudaLibraryGetKernel(out: &mut Pointer, library: Pointer, name: *const c_char) -> c_int;
        fn cudaLaunchKernel(
            kernel: Pointer,
            blocks: Dim3,
            threads: Dim3,
            arguments: *const *const c_void,
            shared_bytes: usize,
            stream: Pointer,
        ) -> c_int;
    }

    fn check(error: c_int) -> Result<(), String> {
        if error == 0 {
            return Ok(());
        }
        let text = unsafe { CStr::from_ptr(cudaGetErrorString(error)) };
        Err(format!("CUDA: {}", text.to_string_lossy()))
    }

    /// Owns device memory, and frees it when dropped.
    struct DeviceBuffer(Pointer);

    impl DeviceBuffer {
        fn copy_of(values: &[f32]) -> Result<Self, String> {
            let (mut buffer, bytes) = (Self(null_mut()), size_of_val(values));
            check(unsafe { cudaMalloc(&mut buffer.0, bytes) })?;
            check(unsafe { cudaMemcpy(buffer.0, values.as_ptr().cast(), bytes, HOST_TO_DEVICE) })?;
            Ok(buffer)
        }
    }

    impl Drop for DeviceBuffer {
        fn drop(&mut self) {
            unsafe { cudaFree(self.0) };
        }
    }

    /// The kernel, loaded. The driver turns its PTX into machine code for the card that is present.
    pub struct Adder(Pointer);

    impl Adder {
        pub fn load() -> Result<Self, String> {
            let ptx = concat!(include_str!(concat!(env!("OUT_DIR"), "/kernel.s")), "\0");
            let (ptx, name) = (ptx.as_ptr().cast(), c"add_one_each".as_ptr());
            let (mut library, mut kernel, none) = (null_mut(), null_mut(), null_mut());
            check(unsafe { cudaLibraryLoadData(&mut library, ptx, none, none, 0, none, none, 0) })?;
            check(unsafe { cudaLibraryGetKernel(&mut kernel, library, name) })?;
            Ok(Self(kernel))
        }

        pub fn add(&self, a: &[f32], b: &[f32]) -> Result<Vec<f32>, String> {
            assert_eq!(a.len(), b.len(), "the arrays differ in length");
            let n = a.len();
            let mut sum = vec![f32::NAN; n];
            if n == 0 {
                return Ok(sum); // a launch of no blocks is an error
            }
            let device_a = DeviceBuffer::copy_of(a)?;
            let device_b = DeviceBuffer::copy_of(b)?;
            let device_sum = DeviceBuffer::copy_of(&sum)?;

            // The address of each argument. Nothing checks these against the kernel's parameters.
            let arguments = [
                (&raw const device_a.0).cast(),
                (&raw const device_b.0).cast(),
                (&raw const device_sum.0).cast(),
                (&raw const n).cast(),
            ];
            let blocks = c_uint::try_from(n.div_ceil(256)).map_err(|_| "too many elements")?;
            let (blocks, threads) = (Dim3(blocks, 1, 1), Dim3(256, 1, 1));
            check(unsafe {
                cudaLaunchKernel(self.0, blocks, threads, arguments.as_ptr(), 0, null_mut())
            })?;

            let (to, bytes) = (sum.as_mut_ptr().cast(), size_of_val(a));
            check(unsafe { cudaMemcpy(to, device_sum.0, bytes, DEVICE_TO_HOST) })?;
            Ok(sum)
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
fn main() -> Result<(), String> {
    let usage = "usage: vector_add [--quick], which checks small sizes only";
    let mut sizes = vec![0, 1, 255, 256, 257, 100_003];
    match Vec::from_iter(std::env::args().skip(1)).join(" ").as_str() {
        "" => sizes.push((1 << 24) + 1),
        "--quick" => {}
        "--help" => {
            println!("{usage}");
            return Ok(());
        }
        _ => return Err(usage.into()),
    }

    let adder = host::Adder::load()?;
    let mut count = 0;
    for n in sizes {
        let a: Vec<f32> = (0..n).map(|i| (i as f32 + 1.0).sin()).collect();
        let b: Vec<f32> = (0..n).map(|i| (i as f32 + 2.0).sqrt()).collect();
        let sum = adder.add(&a, &b)?;
        if let Some(i) = (0..n).find(|&i| sum[i] != a[i] + b[i]) {
            return Err(format!("wrong answer at element {i} of {n}: {}", sum[i]));
        }
        count += n;
    }
    println!("{count} sums from the Rust kernel match the host's");

    if let Some(folder) = std::env::var_os("LITCUDA_OUTPUT") {
        let report = std::path::Path::new(&folder).join("report.jsonl");
        let line = format!("{{\"kind\": \"check\", \"count\": {count}}}\n");
        std::fs::write(report, line).map_err(|error| error.to_string())?;
    }
    Ok(())
}
