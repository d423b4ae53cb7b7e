package statedir

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// makePrivate gives the folder, and all that is made in it, to this user and
// the system only. Windows has no use for a mode.
func makePrivate(path string) error {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	descriptor, err := windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION
	current, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, what)
	if err != nil {
		return err
	}
	// Setting the list walks the whole tree, so it is done only once.
	if control, _, err := current.Control(); err != nil || control&windows.SE_DACL_PROTECTED != 0 {
		return err
	}
	list, _, err := descriptor.DACL()
	if err != nil {
		return err
	}
	return windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, what|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, list, nil)
}

// shortDir returns a private folder with a short path.
func shortDir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir, err := open(filepath.Join(base, "holdfast"))
	return string(dir), err
}
