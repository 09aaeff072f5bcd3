// Finds the device in sysfs, and waits for a completion, by Go's own system calls.
package main

/*
#include <stdint.h>
#include <stdlib.h>
void* loopback_start(void* from, void* to, size_t size);
int loopback_channel(void* copy);
void loopback_finish(void* copy, uint64_t event);
*/
import "C"

import (
	"fmt"
	"os"
	"syscall"
	"unsafe"
)

func main() {
	devices, _ := os.ReadDir("/sys/class/infiniband")
	for _, device := range devices {
		fmt.Print(device.Name(), " ")
	}

	from, to := C.CString("moved"), C.CString("stuck")
	started := C.loopback_start(unsafe.Pointer(from), unsafe.Pointer(to), 5)
	channel := int(C.loopback_channel(started))
	syscall.SetNonblock(channel, true)
	file, _ := syscall.Dup(channel)
	var event [8]byte
	if _, err := os.NewFile(uintptr(file), "channel").Read(event[:]); err != nil {
		panic(err)
	}
	C.loopback_finish(started, *(*C.uint64_t)(unsafe.Pointer(&event)))
	fmt.Println(C.GoString(to))
}
