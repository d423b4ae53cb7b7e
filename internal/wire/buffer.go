package wire

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Buffers are pooled by powers of two. Larger ones are rare enough to leave to the collector.
const (
	smallestClass = 8  // 256 bytes
	largestClass  = 23 // 8 MiB
)

// A pool holds pointers to first bytes, since putting a slice would allocate.
var buffers [largestClass + 1]sync.Pool

// Alloc returns an empty buffer with room for n bytes.
func Alloc(n int) []byte {
	class := max(bits.Len(uint(max(n, 1)-1)), smallestClass)
	if class > largestClass {
		return make([]byte, 0, n)
	}
	if first, ok := buffers[class].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<class)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Free offers a buffer to a later Alloc. Nothing may use its bytes afterwards.
func Free(b []byte) {
	class := bits.Len(uint(cap(b))) - 1
	if class >= smallestClass && class <= largestClass && cap(b) == 1<<class {
		buffers[class].Put(unsafe.SliceData(b))
	}
}

// Grow returns b with room for n more bytes. If it moves, the old buffer is freed.
func Grow(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	grown := append(Alloc(max(len(b)+n, 2*len(b))), b...)
	Free(b)
	return grown
}
