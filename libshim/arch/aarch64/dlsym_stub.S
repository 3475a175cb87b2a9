// dlsym, as in x86_64/dlsym_stub.S.
	.text
	.balign	4
	.globl	dlsym
	.type	dlsym, %function
dlsym:
	.cfi_startproc
	stp	x29, x30, [sp, -32]!
	.cfi_adjust_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	mov	x29, sp
	stp	x0, x1, [sp, 16]
	mov	x2, x30
	bl	oomtape_route_dlsym	// the answer in x0, or where to ask in x1
	mov	x16, x1
	cbz	x16, 1f
	ldp	x0, x1, [sp, 16]
1:	ldp	x29, x30, [sp], 32
	.cfi_adjust_cfa_offset -32
	.cfi_restore x29
	.cfi_restore x30
	cbz	x16, 2f
	br	x16
2:	ret
	.cfi_endproc
	.size	dlsym, . - dlsym

	.section .note.GNU-stack, "", %progbits
