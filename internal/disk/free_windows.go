package disk

import (
	"math"

	"golang.org/x/sys/windows"
)

// Free returns the bytes that this user may yet write in dir.
func Free(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

// MaxFileSize returns no limit, since Windows sets none for a process.
func MaxFileSize() int64 { return math.MaxInt64 }
