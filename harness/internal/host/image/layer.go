package image

import (
	"archive/tar"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A File is one entry of an archive: a path in a container, and the file on this
// machine to put there. Without a Source it is a directory that anyone may write.
type File struct {
	Path, Source string
	// Writable lets any user write the file.
	Writable bool
}

// Archive returns a tar stream of the files. It holds no time and no owner, so
// the same files give the same bytes.
func Archive(files ...File) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		archive := tar.NewWriter(w)
		for _, file := range files {
			if err := file.add(archive); err != nil {
				w.CloseWithError(err)
				return
			}
		}
		w.CloseWithError(archive.Close())
	}()
	return r
}

func (f File) add(archive *tar.Writer) error {
	name := strings.TrimPrefix(f.Path, "/")
	if f.Source == "" {
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o1777})
	}
	source, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o755, Size: info.Size()}
	if f.Writable {
		header.Mode = 0o666
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, source)
	return err
}

// A layer is a v1.Layer that is never compressed or held in memory. An emulated
// VM takes longer to inflate a layer than to receive it whole.
type layer struct{ files []File }

func (l *layer) Uncompressed() (io.ReadCloser, error) { return Archive(l.files...), nil }
func (l *layer) Compressed() (io.ReadCloser, error)   { return l.Uncompressed() }
func (l *layer) DiffID() (v1.Hash, error)             { return l.Digest() }
func (l *layer) MediaType() (types.MediaType, error)  { return types.DockerUncompressedLayer, nil }

func (l *layer) Digest() (v1.Hash, error) {
	digest, _, err := v1.SHA256(Archive(l.files...))
	return digest, err
}

func (l *layer) Size() (int64, error) { return io.Copy(io.Discard, Archive(l.files...)) }
