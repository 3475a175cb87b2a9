// The handlers that the kernel is given, as in x86_64/signal_entries.S.
#include "libshim/probes/end/signal_entries.h"

	.text
	.globl	oomtape_signal_entries
	.hidden	oomtape_signal_entries
	.type	oomtape_signal_entries, %function
	.balign	OOMTAPE_SIGNAL_ENTRY_SIZE
oomtape_signal_entries:
	.cfi_startproc
	.set	entry, 0
	.rept	OOMTAPE_SIGNAL_ENTRIES
	mov	w3, entry
	b	1f
	.balign	OOMTAPE_SIGNAL_ENTRY_SIZE
	.set	entry, entry + 1
	.endr
1:	mov	x4, sp
	stp	x29, x30, [sp, -48]!
	.cfi_adjust_cfa_offset 48
	.cfi_offset x29, -48
	.cfi_offset x30, -40
	mov	x29, sp
	stp	x0, x1, [sp, 16]
	str	x2, [sp, 32]
	bl	oomtape_deliver		// the handler in x0, and how far its frame has moved in x1
	mov	x16, x0
	mov	x9, x1
	ldp	x0, x1, [sp, 16]
	ldr	x2, [sp, 32]
	ldp	x29, x30, [sp], 48
	.cfi_adjust_cfa_offset -48
	.cfi_restore x29
	.cfi_restore x30
	add	x1, x1, x9
	add	x2, x2, x9
	add	x29, x29, x9		// the kernel's frame record is part of the frame
	add	sp, sp, x9
	cbz	x16, 2f
	br	x16
2:	ret
	.cfi_endproc
	.size	oomtape_signal_entries, . - oomtape_signal_entries

	.globl	oomtape_call_on_stack
	.hidden	oomtape_call_on_stack
	.type	oomtape_call_on_stack, %function
oomtape_call_on_stack:
	.cfi_startproc
	stp	x29, x30, [sp, -16]!
	.cfi_adjust_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov	x29, sp
	.cfi_def_cfa_register x29
	mov	sp, x2
	blr	x1
	mov	sp, x29
	ldp	x29, x30, [sp], 16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size	oomtape_call_on_stack, . - oomtape_call_on_stack

	.section .note.GNU-stack, "", %progbits
