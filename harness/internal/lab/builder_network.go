package lab

// SetNetwork has the case's containers share a network namespace.
func (b *Builder) SetNetwork() { b.set("true", "network") }

// AddContainer adds a container after those that the case has.
func (b *Builder) AddContainer(name string, container Builder) {
	b.setNode(container.node, []string{"containers", name})
}

// SetImage says to run an image, even if a shipped workload has the same name.
func (b *Builder) SetImage(name string) { b.set(name, "image") }

// SetUser sets the user that a container runs as.
func (b *Builder) SetUser(user string) { b.set(user, "user") }

// SetWorkdir sets a container's working directory.
func (b *Builder) SetWorkdir(dir string) { b.set(dir, "workdir") }

// SetAliases sets a container's further host names.
func (b *Builder) SetAliases(names []string) { b.setList(names, "aliases") }

// SetHealthcheck sets the command that a healthy step runs in a container.
func (b *Builder) SetHealthcheck(command []string) { b.setList(command, "healthcheck") }
