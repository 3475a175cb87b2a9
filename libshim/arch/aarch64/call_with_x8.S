// Goes on to the function in d1, with d0 as the place for its result. See machine.h.
	.text
	.balign	4
	.globl	oomtape_call_with_x8
	.hidden	oomtape_call_with_x8
	.type	oomtape_call_with_x8, %function
oomtape_call_with_x8:
	.cfi_startproc
	fmov	x8, d0
	fmov	x16, d1
	br	x16
	.cfi_endproc
	.size	oomtape_call_with_x8, . - oomtape_call_with_x8

	.section .note.GNU-stack, "", %progbits
