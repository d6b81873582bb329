/* Stands in for bcryptprimitives.dll, which Wine 8 lacks and wheels written in Rust need. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *buffer, SIZE_T size) {
    return RtlGenRandom(buffer, (ULONG)size);
}
