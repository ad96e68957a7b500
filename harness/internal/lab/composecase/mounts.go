package composecase

import (
	"cmp"
	"path"
	"path/filepath"

	"github.com/compose-spec/compose-go/v2/types"
)

// convertMounts copies in the files that the service would only read.
func (c *converter) convertMounts() {
	for _, v := range c.service.Volumes {
		switch {
		case v.Type == types.VolumeTypeTmpfs: // it is one of the limits
		case v.Type == types.VolumeTypeBind && v.ReadOnly:
			c.copyIn(v.Source, v.Target)
		case v.Type == types.VolumeTypeBind:
			c.leaveOut("The bind mount at %s is left out, because it is writable. Add :ro to have it copied in.",
				v.Target)
		default:
			c.leaveOut("The volume at %s is not mounted, so each run starts with what the image has there.", v.Target)
		}
	}
	for _, config := range c.service.Configs {
		c.copyObject("config", "/", types.FileReferenceConfig(config), c.project.Configs[config.Source].File)
	}
	for _, secret := range c.service.Secrets {
		c.whole.AddSecretFile(c.project.Secrets[secret.Source].File)
		c.copyObject("secret", "/run/secrets", types.FileReferenceConfig(secret), c.project.Secrets[secret.Source].File)
	}
}

// copyObject copies in a config or a secret. A target that is not absolute lies under dir.
func (c *converter) copyObject(kind, dir string, ref types.FileReferenceConfig, file string) {
	if file == "" {
		c.leaveOut("The %s %s is left out, because it does not come from a file.", kind, ref.Source)
		return
	}
	target := cmp.Or(ref.Target, ref.Source)
	if !path.IsAbs(target) {
		target = path.Join(dir, target)
	}
	c.copyIn(file, target)
}

// copyIn has a file or a directory copied to a target, if it lies within the project's directory once links are
// followed.
func (c *converter) copyIn(source, target string) {
	dir, dirErr := filepath.EvalSymlinks(c.project.WorkingDir)
	resolved, err := filepath.EvalSymlinks(source)
	if dirErr != nil || err != nil {
		c.leaveOut("Nothing is copied to %s, because its source does not exist or cannot be read.", target)
		return
	}
	within, err := filepath.Rel(dir, resolved)
	if err != nil || !filepath.IsLocal(within) {
		c.leaveOut("Nothing is copied to %s, because its source is outside the Compose file's directory.", target)
		return
	}
	c.container.SetFile(target, within)
}
