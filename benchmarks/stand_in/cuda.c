// What CUDA and cuDNN must do for ONNX Runtime to run with no GPU. Nothing is computed.
// Every function that is not here does nothing, and succeeds.

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// From driver_types.h and cudnn_graph.h.
enum { OUT_OF_MEMORY = 2, EXECUTION_PLAN = 5, INT64 = 3, DESCRIPTOR = 15 };
typedef struct {
    char name[288];
    size_t memory, shared_memory;
    int registers, warp;
    size_t pitch;
    int threads, block[3], grid[3];
    size_t constant_memory;
    int major, minor;
} Properties;

// The GPU's bytes, those in use, the most that were, and how many plans cuDNN has made.
size_t room = SIZE_MAX, held, peak, plans;
static char anything[64];

int cudaGetDeviceCount(int *count) { *count = 1; return 0; }
int cudaGetDevice(int *device) { *device = 0; return 0; }
int cudaDeviceGetAttribute(int *value) { *value = 1024; return 0; }
int cudaGetDeviceProperties(Properties *gpu) {
    *gpu = (Properties){"", room, 49152, 65536, 32, 0, 1024, {1024, 1024, 64},
                        {INT32_MAX, 65535, 65535}, 0, 8, 6};
    return 0;
}
int cudaMemGetInfo(size_t *spare, size_t *all) { *spare = room - held; *all = room; return 0; }
const char *cudaGetErrorString(int error) { return error == OUT_OF_MEMORY ? "out of memory" : ""; }

int cudaMalloc(void **place, size_t size) {
    if (held + size > room || posix_memalign(place, 256, size)) return OUT_OF_MEMORY;
    if (__sync_add_and_fetch(&held, malloc_usable_size(*place)) > peak) peak = held;
    return 0;
}
int cudaFree(void *place) { __sync_sub_and_fetch(&held, malloc_usable_size(place)); free(place); return 0; }
int cudaMallocHost(void **place, size_t size) { return posix_memalign(place, 256, size); }
int cudaFreeHost(void *place) { free(place); return 0; }
int cudaMemcpy(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cudaMemcpyAsync(void *to, void *from, size_t size) { return cudaMemcpy(to, from, size); }

// Each session has its own handles, which take memory too.
int cublasCreate_v2(void **handle) { return cudaMalloc(handle, 1 << 20) ? 3 : 0; }
int cublasDestroy_v2(void *handle) { return cudaFree(handle); }
const char *cublasGetStatusName(void) { return "CUBLAS_STATUS_ALLOC_FAILED"; }
const char *cublasGetStatusString(void) { return "the resource allocation failed"; }
int cudaStreamCreateWithFlags(void **stream) { *stream = anything; return 0; }
int cudaStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }

size_t cudnnGetVersion(void) { return 91900; }
const char *cudnnGetErrorString(void) { return ""; }
int cudnnCreate(void **handle) { *handle = anything; return 0; }
int cudnnGetReductionWorkspaceSize(void *a, void *b, void *c, void *d, size_t *size) { *size = 0; return 0; }
int cudnnGetReductionIndicesSize(void *a, void *b, void *c, void *d, size_t *size) { *size = 0; return 0; }
int cudnnBackendCreateDescriptor(int kind, void **descriptor) {
    plans += kind == EXECUTION_PLAN;
    *descriptor = anything;
    return 0;
}
int cudnnBackendGetAttribute(void *of, int name, int type, int64_t most, int64_t *count, void *values) {
    if (count) *count = type == INT64 || type == DESCRIPTOR;
    if (type != DESCRIPTOR && most && values) memset(values, 0, type == INT64 ? 8 : 4);
    return 0;
}
