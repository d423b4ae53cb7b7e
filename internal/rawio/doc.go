// Package rawio reads and writes descriptors that never block without telling Go's scheduler of each call.
//
// The scheduler treats every system call as one that may block: it wakes its monitor thread, which
// hands the processor to another thread if the call takes 20 µs, as waking a peer often does. For a
// relay, which does little else, that is a sixth of its CPU time. Outside Linux, this package changes nothing.
package rawio
