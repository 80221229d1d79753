// The only code in our libcudart, apart from its jump table. The launcher preloads that library into every child
// process, so it loads the emulator only once a CUDA function is called.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

extern void* cuda_emu_table[];

__attribute__((visibility("hidden"))) void cuda_emu_connect(void) {
    // The launcher keeps the driver beside this file. `cuda_emu::install` has it loaded under its plain name.
    void* driver = dlopen("$ORIGIN/libcuda.so.1", RTLD_NOW);
    if (!driver) driver = dlopen("libcuda.so", RTLD_NOW);
    void (*connect)(void**, unsigned) = driver ? dlsym(driver, "cuda_emu_connect_runtime") : NULL;
    if (!connect) {
        fputs("cuda_emu: this libcudart works only under the launcher: cuda_emu -- PROGRAM\n", stderr);
        exit(127);
    }
    connect(cuda_emu_table, MAJOR);
}
