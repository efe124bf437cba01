package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
)

// TempSuffix marks a file that Replace had not finished; it can be ignored or removed.
const TempSuffix = ".tmp"

// ErrCorrupt marks stored bytes that are not what was written.
var ErrCorrupt = errors.New("damaged")

const (
	// versionHeader is the part of the header that no later version may change.
	versionHeader  = "klamm %s v%d"
	documentHeader = versionHeader + " crc32=%08x\n"
)

// A Document is a kind of small file: one header line with its version and checksum, then a line of JSON.
type Document struct {
	Kind    string
	Version int
}

// Encode returns the file's bytes.
func (d Document) Encode(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	body = append(body, '\n')
	return append(fmt.Appendf(nil, documentHeader, d.Kind, d.Version, crc32.ChecksumIEEE(body)), body...), err
}

// Decode reads what Encode wrote. A later version is an error of its own, never ErrCorrupt.
func (d Document) Decode(data []byte, value any) error {
	var kind string
	var version int
	header, body, _ := bytes.Cut(data, []byte("\n"))
	if _, err := fmt.Sscanf(string(header), versionHeader, &kind, &version); err != nil || kind != d.Kind || version < 1 {
		return fmt.Errorf("%w: no %s header", ErrCorrupt, d.Kind)
	}
	if version > d.Version {
		return fmt.Errorf("format version %d is from a later release; this one reads up to %d", version, d.Version)
	}
	if len(body) == 0 || string(header)+"\n" != fmt.Sprintf(documentHeader, kind, version, crc32.ChecksumIEEE(body)) {
		return fmt.Errorf("%w: the checksum does not match", ErrCorrupt)
	}
	return json.Unmarshal(body, value)
}

// Load reads the document at path.
func (d Document) Load(files FS, path string, value any) error {
	data, err := ReadFile(files, path)
	if err != nil {
		return err
	}
	if err := d.Decode(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Store replaces the document at path, atomically and durably.
func (d Document) Store(files FS, path string, value any) error {
	data, err := d.Encode(value)
	if err != nil {
		return err
	}
	return Replace(files, path, data)
}

// ReadFile returns a whole file.
func ReadFile(files FS, path string) ([]byte, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	data := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	}
	return data, errors.Join(err, file.Close())
}

// Replace gives path the content, so that a crash leaves either all of it or what was there before.
func Replace(files FS, path string, content ...[]byte) error {
	temp := path + TempSuffix
	if err := RemoveIfExists(files, temp); err != nil {
		return err
	}
	file, err := files.Create(temp)
	if err != nil {
		return err
	}
	if err = file.WriteAt(0, content); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = files.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, RemoveIfExists(files, temp))
	}
	return files.SyncDir(filepath.Dir(path))
}

// RemoveIfExists removes a file that may be gone already.
func RemoveIfExists(files FS, path string) error {
	if err := files.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
