// The handlers that the kernel is given. Each asks oomtape_deliver what to do, and then jumps to
// the job's handler instead of calling it, so that no frame of ours lies under it.
#include "libshim/probes/end/signal_entries.h"

	.text
	.globl	oomtape_signal_entries
	.hidden	oomtape_signal_entries
	.type	oomtape_signal_entries, @function
	.balign	OOMTAPE_SIGNAL_ENTRY_SIZE
oomtape_signal_entries:
	.cfi_startproc
	.set	entry, 0
	.rept	OOMTAPE_SIGNAL_ENTRIES
	endbr64
	mov	$entry, %ecx
	jmp	1f
	.balign	OOMTAPE_SIGNAL_ENTRY_SIZE
	.set	entry, entry + 1
	.endr
1:	mov	%rsp, %r8
	sub	$24, %rsp
	.cfi_adjust_cfa_offset 24
	mov	%rdi, (%rsp)
	mov	%rsi, 8(%rsp)
	mov	%rdx, 16(%rsp)
	call	oomtape_deliver		// the handler in %rax, and how far its frame has moved in %rdx
	mov	%rax, %r11
	mov	%rdx, %rcx
	mov	(%rsp), %rdi
	mov	8(%rsp), %rsi
	mov	16(%rsp), %rdx
	add	%rcx, %rsi
	add	%rcx, %rdx
	lea	24(%rsp,%rcx), %rsp
	.cfi_adjust_cfa_offset -24
	xor	%eax, %eax
	test	%r11, %r11
	jz	2f
	jmp	*%r11
2:	ret
	.cfi_endproc
	.size	oomtape_signal_entries, . - oomtape_signal_entries

	.globl	oomtape_call_on_stack
	.hidden	oomtape_call_on_stack
	.type	oomtape_call_on_stack, @function
oomtape_call_on_stack:
	.cfi_startproc
	push	%rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	%rdx, %rsp
	call	*%rsi
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	oomtape_call_on_stack, . - oomtape_call_on_stack

	.section .note.GNU-stack, "", @progbits
