package controller

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
)

// imageOfUsers returns an image with nothing but some credentials. A first level of 0 is the highest.
func imageOfUsers(users []meta.Credential, firstLevel int16) (*meta.Image, error) {
	if err := CheckFirstUsers(users, firstLevel); err != nil {
		return nil, err
	}
	records := []*record.Record{meta.RaiseLevel(meta.LevelSecurity)}
	for _, user := range users {
		records = append(records, meta.SetCredential(user))
	}
	builder := meta.NewBuilder(&meta.Image{})
	err := builder.Replay(records...)
	return builder.Image(), err
}

// CheckFirstUsers refuses users for a cluster that is to be founded at a level which cannot hold them.
func CheckFirstUsers(users []meta.Credential, firstLevel int16) error {
	if len(users) > 0 && firstLevel != 0 && firstLevel < meta.LevelSecurity {
		return fmt.Errorf("first users need %s %d, and the cluster is to start at %d",
			meta.Feature, meta.LevelSecurity, firstLevel)
	}
	return nil
}

func credentialRecords(image *meta.Image) (records []*record.Record) {
	for credential := range image.Credentials() {
		records = append(records, meta.SetCredential(credential))
	}
	return records
}

// LoginImage is Image, except that it holds the first users until this controller has seen any metadata. Controllers
// that log in to each other could not otherwise commit the first record.
func (c *Controller) LoginImage() *meta.Image {
	c.machine.mu.Lock()
	defer c.machine.mu.Unlock()
	if !c.machine.replayed {
		return c.firstUsers
	}
	return c.machine.image()
}
