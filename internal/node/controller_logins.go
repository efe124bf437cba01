package node

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
)

// borrowPause is the wait after the active controller has refused to show its metadata.
const borrowPause = time.Second

// controllerUsers may be called at any time, since the HTTP listener opens before the controller does.
func (n *Node) controllerUsers() *meta.Image {
	if !n.security.controllerOpen.Load() {
		return &meta.Image{}
	}
	return n.loginImage()
}

// loginImage is the metadata by which a controller listener checks logins: the latest that this node has seen.
func (n *Node) loginImage() *meta.Image {
	own := n.controller.LoginImage()
	if n.lacksOwnUser(own) {
		// Such first users can found nothing. They are left over from a founding, and may have been deleted since.
		own = n.controller.Image()
	}
	if borrowed := n.borrowed.Load(); borrowed != nil && borrowed.Index > own.Index {
		return borrowed
	}
	return own
}

// lacksOwnUser reports whether this node logs in to controllers by SCRAM, as a user that an image does not have.
func (n *Node) lacksOwnUser(image *meta.Image) bool {
	login := n.settings.Broker.Security.Controller
	scram, isSCRAM := meta.ParseMechanism(login.Mechanism)
	if !isSCRAM {
		return false
	}
	_, known := image.Credential(login.Login.Options["username"], scram)
	return !known
}

// lacksFirstUser reports whether a blank controller would refuse others that log in as it does. That cannot stop the
// start: one that joins a running quorum gets the users from there.
func (n *Node) lacksFirstUser() bool {
	return n.controller != nil && n.controller.Image().ClusterID == "" && n.lacksOwnUser(n.loginImage())
}

// borrowLogins follows the active controller's metadata until this node's own has caught up. The leader must log in to
// send the log, which it could never do if the log held the news of its password.
func (n *Node) borrowLogins() {
	if n.settings.Broker.Quorum.Alone || !slices.ContainsFunc(n.settings.Broker.ControllerListeners, takesSCRAM) {
		return
	}
	defer n.borrowed.Store(nil)
	for image := n.controller.Image(); n.running.Err() == nil; {
		update, err := n.active.FetchMetadata(n.running, image.Index)
		var delta *meta.Delta
		if err == nil {
			delta, err = update.Delta(image)
		}
		if err != nil {
			n.logger.Debug("Cannot fetch the credentials from the active controller", "error", err)
			await.Sleep(n.running, borrowPause)
			continue
		}
		if image = delta.Image; n.controller.Image().Index >= image.Index {
			return
		}
		n.borrowed.Store(image)
	}
}

func takesSCRAM(listener config.Listener) bool {
	return listener.SASL != nil && slices.ContainsFunc(listener.SASL.Mechanisms, func(name string) bool {
		_, scram := meta.ParseMechanism(name)
		return scram
	})
}
