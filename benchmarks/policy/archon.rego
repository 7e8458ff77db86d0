package main

pinned := sum([
	to_number(input.HOST_POOL_MIB) * to_number(input.RANKS),
	to_number(input.PLE_MIB),
	8192,
	2048,
	(to_number(input.MAX_SEQS) * 10) * 112,
])

deny contains message if {
	pinned > to_number(input.TTM_MIN_MIB)
	message := sprintf("ttm-covers-pins: pinned host memory is %d MiB above TTM_MIN_MIB", [pinned - to_number(input.TTM_MIN_MIB)])
}

deny contains message if {
	some name, service in input.services
	not service.image
	message := sprintf("%s has no image", [name])
}
