version: 1
name: runtimes
title: The JVM and Node.js size their heaps from the memory limit, but under a small limit Node.js takes more than fits
about: >-
  Unlike Go, both read the container's memory limit when they start. The JVM takes a quarter of it
  for its heap, or half of a very small one, unless you set -XX:MaxRAMPercentage. Node.js takes
  half, but no less than about 256 MiB, so in a small container its heap limit is above the memory
  limit. A heap flag overrides both. If it allows more than the memory limit, the program is
  OOM-killed as its heap fills, even when little of that is live. This lab pulls two ordinary images,
  and uses capture to read the numbers that they print.
links: [nodejs/node#64646]
defaults:
  timeout: 3m
cases:
  - name: jvm, no limit
    label: JVM, no limit
    <<: &jvm
      image: localhost/debian-jvm:bookworm
      args: [sh, -c, java -XX:+PrintFlagsFinal -version | grep ' MaxHeapSize']
      capture: {heap: 'MaxHeapSize += (\d+)', version: 'version "(\d+)'}
    expect: [outcome == "completed", reported.heap > 256*MiB]
  - name: jvm, 128m
    label: JVM under 128 MiB
    <<: *jvm
    limits: {memory: 128m}
    # MinRAMPercentage, which is 50 by default, applies to small limits.
    expect: [outcome == "completed", reported.heap == 64*MiB]
  - name: jvm, 512m
    label: JVM under 512 MiB
    <<: *jvm
    limits: {memory: 512m}
    expect: [outcome == "completed", reported.heap == 128*MiB]
  - name: jvm, 1g
    label: JVM under 1 GiB
    <<: *jvm
    limits: {memory: 1g}
    expect: [outcome == "completed", reported.heap == 256*MiB]
  - name: node, no limit
    label: Node.js, no limit
    <<: &node
      image: localhost/debian-node:bookworm
      args: [node, -p, "process.version + ', heap limit ' + v8.getHeapStatistics().heap_size_limit"]
      capture: {heap: 'heap limit (\d+)', version: '^v(\d+)'}
    expect: [outcome == "completed", reported.heap > 512*MiB]
  - name: node, 128m
    label: Node.js under 128 MiB
    <<: *node
    limits: {memory: 128m}
    expect: &minimum [outcome == "completed", reported.heap >= 256*MiB, reported.heap < 320*MiB]
  - name: node, 256m
    label: Node.js under 256 MiB
    <<: *node
    limits: {memory: 256m}
    expect: *minimum
  - name: node, 512m
    label: Node.js under 512 MiB
    <<: *node
    limits: {memory: 512m}
    expect: *minimum
  - name: node, 1g
    label: Node.js under 1 GiB
    <<: *node
    limits: {memory: 1g}
    expect: [outcome == "completed", reported.heap >= 512*MiB, reported.heap < 576*MiB]
  # AlwaysPreTouch fills the heap at the start, as a program would in time.
  - name: jvm, -Xmx64m
    label: JVM with -Xmx64m
    image: localhost/debian-jvm:bookworm
    args: [java, -Xms64m, -Xmx64m, -XX:+AlwaysPreTouch, -version]
    limits: &small {memory: 128m, memory-swap: 128m}
    expect: [outcome == "completed"]
  - name: jvm, -Xmx256m
    label: JVM with -Xmx256m
    image: localhost/debian-jvm:bookworm
    args: [java, -Xms256m, -Xmx256m, -XX:+AlwaysPreTouch, -version]
    limits: *small
    expect: [outcome == "oom-killed"]
  # The script keeps 40 MB alive, and replaces it again and again.
  - name: node, old space of 64
    label: Node.js with --max-old-space-size=64
    <<: &churn
      image: localhost/debian-node:bookworm
      args: [node, -e, "const live = []; for (let i = 0; i < 5000; i++) live[i % 100] = new Array(50000).fill(i)"]
      limits: *small
    env: {NODE_OPTIONS: --max-old-space-size=64}
    expect: [outcome == "completed"]
  - name: node, old space of 4096
    label: Node.js with --max-old-space-size=4096
    <<: *churn
    env: {NODE_OPTIONS: --max-old-space-size=4096}
    expect: [outcome == "oom-killed"]
tables:
  - title: The heap that the runtime chooses
    cases: ["jvm, no limit", "jvm, 128m", "jvm, 512m", "jvm, 1g", "node, no limit", "node, 128m", "node, 256m", "node, 512m", "node, 1g"]
    columns: [{label: Version, value: reported.version}, memory_max, {label: Heap limit, value: reported.heap, unit: bytes}]
  - title: A heap that a flag sets
    cases: ["jvm, -Xmx64m", "jvm, -Xmx256m", "node, old space of 64", "node, old space of 4096"]
    columns: [{value: memory_max, pin: true}, outcome]
chart:
  type: bars
  values: [reported.heap]
  limit: memory_max
  labels: [Version]
  highlight: ["node, 128m", "node, 256m"]
  cases: ["jvm, 128m", "jvm, 512m", "jvm, 1g", "node, 128m", "node, 256m", "node, 512m", "node, 1g"]
