package metric

// These begin the names of further values of a container that watch observes.
const (
	// SinceStart holds the totals of the counters, which are otherwise for the window alone.
	SinceStart = "since_start."
	// OfParent holds the tightest limits of the cgroups above the container's.
	OfParent = "parent."
	// OfBusiestDisk holds, for each limit on a rate, the limit and the counter of the disk that came nearest to its
	// own.
	OfBusiestDisk = "busiest_disk."
)

// CPULimit returns a CPU quota as a number of CPUs, or no value if it is not known. The prefix is "" or OfParent.
func (v Values) CPULimit(prefix string) Value {
	quota, period := v[prefix+CPUQuotaUS], v[prefix+CPUPeriodUS]
	if quota.IsZero() || period.Float() == 0 {
		return Value{}
	}
	return Num(quota.Float() / period.Float())
}

// A Bound is the limit that a container meets first.
type Bound struct {
	// Value is unlimited if there is none, and absent if it is not known.
	Value
	// OfParent says that it is a parent's, which the container shares with that parent's other children.
	OfParent bool
}

// IsSet reports whether there is a limit.
func (b Bound) IsSet() bool { return !b.IsZero() && b.Value != Unlimited }

func tighter(own, parent Value) Bound {
	if !own.IsZero() && !parent.IsZero() && parent.Float() < own.Float() {
		return Bound{parent, true}
	}
	return Bound{own, false}
}

// Bound returns the lower of a limit, such as memory_max, and the same limit of a parent.
func (v Values) Bound(name string) Bound { return tighter(v[name], v[OfParent+name]) }

// CPUBound is Bound for the CPU quota, as a number of CPUs.
func (v Values) CPUBound() Bound { return tighter(v.CPULimit(""), v.CPULimit(OfParent)) }

// CPUsUsed returns the average number of CPUs that were in use, or no value if that is not known.
func (v Values) CPUsUsed() Value {
	if v[CPUMS].IsZero() || v[DurationMS].Float() <= 0 {
		return Value{}
	}
	return Num(v[CPUMS].Float() / v[DurationMS].Float())
}

// A DiskRate pairs a counter of I/O with the limit on its rate.
type DiskRate struct{ Counter, Limit string }

// DiskRates lists the pairs.
var DiskRates = []DiskRate{
	{"io_read_bytes", "io_read_bps_max"}, {"io_write_bytes", "io_write_bps_max"},
	{"io_read_ops", "io_read_iops_max"}, {"io_write_ops", "io_write_iops_max"},
}

// DiskUse returns a rate and its limit, on one disk if the values tell the disks apart.
func (v Values) DiskUse(rate DiskRate) (used Value, limit Bound) {
	if own := v[OfBusiestDisk+rate.Limit]; !own.IsZero() {
		return v.PerSecond(OfBusiestDisk + rate.Counter), Bound{Value: own}
	}
	return v.PerSecond(rate.Counter), v.Bound(rate.Limit)
}

// PerSecond returns the average rate of a counter, or no value if that is not known.
func (v Values) PerSecond(counter string) Value {
	if v[counter].IsZero() || v[DurationMS].Float() <= 0 {
		return Value{}
	}
	return Num(1000 * v[counter].Float() / v[DurationMS].Float())
}
