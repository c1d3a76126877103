// The compiled kernels, in the section where cuobjdump looks for them.
#ifndef GPUCRYPT_FATBIN
#define GPUCRYPT_FATBIN "kernels.fatbin"
#endif

asm(".pushsection .nv_fatbin, \"a\"\n"
    ".balign 16\n"
    ".globl gpucrypt_fatbin\n"
    ".hidden gpucrypt_fatbin\n"
    "gpucrypt_fatbin:\n"
    ".incbin \"" GPUCRYPT_FATBIN
    "\"\n"
    ".popsection\n");
