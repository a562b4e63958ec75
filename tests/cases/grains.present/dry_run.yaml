about: a dry run says what would become of each grain
steps: [dry]
roster:
  grains: {role: web, tags: [a, b], rack: 1}
sls: |
  new: {grains.present: [value: 1]}
  role: {grains.present: [value: db]}
  rack: grains.absent
  gone: {grains.absent: [name: role, destructive: true]}
  tags: {grains.append: [value: c]}
  converted: {grains.append: [name: rack, value: 2, convert: true]}
  more: {grains.list_present: [name: tags, value: d]}
  fresh: {grains.list_present: [value: d]}
  less: {grains.list_absent: [name: tags, value: a]}
