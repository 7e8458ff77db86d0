max-num-seqs: 4
enforce-eager: true
