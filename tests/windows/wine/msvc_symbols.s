# What Rust's standard library expects of MSVC's runtime, and MinGW's lacks.

        .text
        .globl  __chkstk
__chkstk:                               # The stack probe, under MinGW's name.
        jmp     ___chkstk_ms

        .data
        .globl  "??_7type_info@@6B@"
"??_7type_info@@6B@":                   # A panic points to this vtable, and never calls it.
        .quad   0
        .globl  _fltused
_fltused:
        .long   0
