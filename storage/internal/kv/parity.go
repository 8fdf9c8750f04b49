package kv

import (
	"crypto/subtle"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
)

// A parity file can rebuild the corrupt pages of one table, or of the MANIFEST. It holds the 64-bit
// length of the data that it covers, a CRC-32C of each page, and parityPages pages of parity. Page i
// of the data is XORed into page i % parityPages, so any parityPages consecutive pages can be rebuilt.
//
// Parity is derived data. It is not synced, and whatever it rebuilds is verified before it is written.
const (
	parityDirectory = "parity"
	parityExtension = ".parity"
	parityPageSize  = 4 << 10
	parityPages     = 16
	parityStripe    = parityPages * parityPageSize
)

func countParityPages(length int) int { return (length + parityPageSize - 1) / parityPageSize }

func computeParityLength(dataLength int) int {
	return 8 + countParityPages(dataLength)*crc32.Size + min(dataLength, parityStripe)
}

func getParityPage(data []byte, index int) []byte {
	return data[index*parityPageSize : min((index+1)*parityPageSize, len(data))]
}

func checksumPage(page []byte) uint32 { return crc32.Checksum(page, crc32.MakeTable(crc32.Castagnoli)) }

// xorStripes XORs each stripe of data into parity.
func xorStripes(parity, data []byte) {
	for ; len(data) > 0; data = data[min(parityStripe, len(data)):] {
		subtle.XORBytes(parity, parity, data)
	}
}

func encodeParity(data []byte) []byte {
	pageCount := countParityPages(len(data))
	headerLength := 8 + pageCount*crc32.Size
	encoded := make([]byte, computeParityLength(len(data)))
	binary.BigEndian.PutUint64(encoded, uint64(len(data)))
	for i := range pageCount {
		binary.BigEndian.PutUint32(encoded[8+i*crc32.Size:], checksumPage(getParityPage(data, i)))
	}
	xorStripes(encoded[headerLength:], data)
	return encoded
}

// applyParity rebuilds the pages of data that fail their checksum in encoded, as far as it can. data
// may have grown since it was encoded.
func applyParity(data, encoded []byte) {
	if len(encoded) < 8 || binary.BigEndian.Uint64(encoded) > uint64(len(data)) {
		return
	}
	data = data[:binary.BigEndian.Uint64(encoded)]
	pageCount := countParityPages(len(data))
	headerLength := 8 + pageCount*crc32.Size
	if len(encoded) != computeParityLength(len(data)) {
		return
	}
	difference := append([]byte(nil), encoded[headerLength:]...)
	xorStripes(difference, data)
	for i := range pageCount {
		page, expected := getParityPage(data, i), binary.BigEndian.Uint32(encoded[8+i*crc32.Size:])
		if checksumPage(page) == expected {
			continue
		}
		rebuilt := make([]byte, len(page))
		subtle.XORBytes(rebuilt, page, getParityPage(difference, i%parityPages))
		if checksumPage(rebuilt) == expected {
			copy(page, rebuilt)
		}
	}
}

// parityPath has an extension of its own, so that no pattern for a data file matches it.
func parityPath(path string) string {
	return filepath.Join(filepath.Dir(path), parityDirectory, filepath.Base(path)+parityExtension)
}

// updateParity writes the parity of data, the verified contents of the file at path, unless it is
// there already.
func updateParity(path string, data []byte) error {
	var encoded []byte
	err := catchFault(func() error {
		encoded = encodeParity(data)
		return nil
	})
	if err != nil {
		return err
	}
	path = parityPath(path)
	if existing, _ := os.ReadFile(path); string(existing) == string(encoded) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Not truncated first: ext4 would flush the file on closing it.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(encoded); err != nil {
		return err
	}
	return file.Truncate(int64(len(encoded)))
}
