version: 1
name: runtimes
title: The JVM and Node.js size their heaps from the memory limit, but Node.js never goes below 256 MiB
about: >-
  Unlike Go, both read the container's memory limit when they start. The JVM takes a quarter of it
  for its heap, or half of a very small one, unless you set -XX:MaxRAMPercentage. Node.js takes
  half, but no less than about 256 MiB, so in a small container its heap limit is above the memory
  limit. This lab pulls two ordinary images, and uses capture to read the numbers that they print.
links: [nodejs/node#64646]
defaults:
  timeout: 3m
  expect:
    - outcome == "completed"
cases:
  - name: jvm, no limit
    <<: &jvm
      image: localhost/debian-jvm:bookworm
      args: [sh, -c, java -XX:+PrintFlagsFinal -version | grep ' MaxHeapSize']
      capture: {heap: 'MaxHeapSize += (\d+)'}
    expect: [reported.heap > 256*MiB]
  - name: jvm, 128m
    <<: *jvm
    limits: {memory: 128m}
    # MinRAMPercentage, which is 50 by default, applies to small limits.
    expect: [reported.heap == 64*MiB]
  - name: jvm, 512m
    <<: *jvm
    limits: {memory: 512m}
    expect: [reported.heap == 128*MiB]
  - name: jvm, 1g
    <<: *jvm
    limits: {memory: 1g}
    expect: [reported.heap == 256*MiB]
  - name: node, no limit
    <<: &node
      image: localhost/debian-node:bookworm
      args: [node, -p, "'heap limit ' + v8.getHeapStatistics().heap_size_limit"]
      capture: {heap: 'heap limit (\d+)'}
    expect: [reported.heap > 512*MiB]
  - name: node, 128m
    <<: *node
    limits: {memory: 128m}
    expect: &minimum [reported.heap >= 256*MiB, reported.heap < 320*MiB]
  - name: node, 256m
    <<: *node
    limits: {memory: 256m}
    expect: *minimum
  - name: node, 512m
    <<: *node
    limits: {memory: 512m}
    expect: *minimum
  - name: node, 1g
    <<: *node
    limits: {memory: 1g}
    expect: [reported.heap >= 512*MiB, reported.heap < 576*MiB]
table: [memory_max, {heading: Heap limit, value: reported.heap, unit: bytes}]
chart:
  type: bars
  values: [reported.heap]
  limit: memory_max
  cases: ["jvm, 128m", "jvm, 512m", "jvm, 1g", "node, 128m", "node, 256m", "node, 512m", "node, 1g"]
