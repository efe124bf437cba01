// Oci makes the container image without a daemon, from a layer for each architecture and the Dockerfile's last stage.
// It is a module of its own, so that the product does not depend on its libraries.
package main

import (
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

var (
	version    = flag.String("version", "", "the image's tag")
	seconds    = flag.Int64("time", 0, "when the image was created, in seconds since 1970")
	archiveDir = flag.String("archives", "", "the `folder` for each architecture's archive, which docker load takes")
	layoutDir  = flag.String("layout", "", "the `folder` for the OCI layout that holds all architectures")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := write(flag.Args()); err != nil {
		log.Fatal("oci: ", err)
	}
}

// write takes each layer as architecture=file.
func write(layers []string) error {
	config, err := lastStage("Dockerfile")
	if err != nil {
		return err
	}
	config.Labels["org.opencontainers.image.version"] = *version
	var index v1.ImageIndex = empty.Index
	for _, layer := range layers {
		arch, path, _ := strings.Cut(layer, "=")
		image, err := newImage(config, arch, path)
		if err != nil {
			return err
		}
		if err := writeArchive(image, arch); err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	folder, err := layout.Write(*layoutDir, empty.Index)
	if err != nil {
		return err
	}
	named := map[string]string{"org.opencontainers.image.ref.name": "klamm:" + *version}
	return folder.AppendIndex(index, layout.WithAnnotations(named))
}

func newImage(config v1.Config, arch, layerPath string) (v1.Image, error) {
	layer, err := tarball.LayerFromFile(layerPath, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: time.Unix(*seconds, 0).UTC()}
	blank := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(blank, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: created, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make dist"}})
}

// writeArchive gives the image one tag: the library would write several in random order.
func writeArchive(image v1.Image, arch string) error {
	tag, err := name.NewTag("klamm:latest")
	if err != nil {
		return err
	}
	return tarball.WriteToFile(filepath.Join(*archiveDir, fmt.Sprintf("klamm-%s-linux-%s.docker.tar", *version, arch)), tag, image)
}
