// dlsym. What RTLD_NEXT and RTLD_DEFAULT find depends on the caller's address, so this asks
// oomtape_route_dlsym what to do, and then jumps to the real one instead of calling it.
	.text
	.globl	dlsym
	.type	dlsym, @function
dlsym:
	.cfi_startproc
	endbr64
	mov	(%rsp), %rdx
	sub	$24, %rsp
	.cfi_adjust_cfa_offset 24
	mov	%rdi, (%rsp)
	mov	%rsi, 8(%rsp)
	call	oomtape_route_dlsym	// the answer in %rax, or where to ask in %rdx
	mov	(%rsp), %rdi
	mov	8(%rsp), %rsi
	add	$24, %rsp
	.cfi_adjust_cfa_offset -24
	test	%rdx, %rdx
	jz	1f
	jmp	*%rdx
1:	ret
	.cfi_endproc
	.size	dlsym, . - dlsym

	.section .note.GNU-stack, "", @progbits
