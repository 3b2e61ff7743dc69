# Questions that can be measured. The notation is explained in ../grammar.py.
example: |
  56* $lead $question $trail
  8* <|||$lead> $short $end
  5* $lead $qualified $trail
  6* $situation_no <.|,|.> $question $trail
  27* $lead $other $trail
question: |
  12* @distance $unit_before $distance_before $distance $distance_after $unit_after $end $unit_sentence
  9* @distance $unit_before $distance_before $between $distance_after $unit_after $end $unit_sentence
  14* @direction $view_before $direction $view_after $end $direction_note
  4* @direction $pose <,|,|.|> $direction $end $direction_note
  1* @direction $direction <,|> $pose_after $end
  10* @nearest $distance_before $nearest $distance_after $end $choice_note
  4* @farthest $distance_before $farthest $distance_after $end $choice_note
  10* @count $count $end $count_note
  12* @exists $exists $end $exists_note
  8* @what $view_before $what $view_after $end $what_note
  6* @size $unit_before $size $unit_after $end $unit_sentence
  3* @width $unit_before $width $unit_after $end $unit_sentence
  5* @height $unit_before $height $unit_after $end $unit_sentence
  3* @top $unit_before $top $unit_after $end $unit_sentence
  3* @when_seen $when_seen $end
  3* @where_seen $where_seen $end
  4* $pose <,|,|.|> $posed $end
  1* $posed <,|> $pose_after $end
  2* $benchmark
posed: |
  2* @distance $distance $unit_after
  2* @nearest $nearest
  @farthest $farthest
  2* @count $count
  2* @exists $exists
  3* @what $what
  @height $height
  @size $size
# The plainest forms. Drawn as seldom as the rest, they lose to declined ones that look alike.
short: |
  4* @exists <can you|can you|can i|could you|do you|do i|did you> <see|see|see|spot|find> <$T_plain|$a_T>
  @exists <have you seen|is there> <$T_plain|$a_T>
  4* @exists is <$T_plain|$T_plain|anything> $Q_flat
  @exists is $T_plain within {thing [within $length]}
  5* @what what <is|'s> {thing <$relation $landmark|[under <under|below|beneath>] $landmark|$landmark_side>}
  2* @what what <is|'s> {thing <$side|$side|$nearby>}
  2* @count <how many $Ts <|are there|are $Q>|<|just|can you> count the $Ts <|for me> <|, would you|, will you>>
  @distance how <far|far away|close> is $T <||, measured <on|along|across> the floor|from $A>
  2* @distance $many_units of <floor|ground|space|open floor> <are|are there|lie|is there> between <$me and $T|$T and $A>
  @direction <where is|which way is|can you locate> $T
  @nearest which is <closer|nearer> , $T_or
  <@size how <big|long>|@width how wide|@width how wide|@height how <tall|high>> is $T
  @when_seen when did $i <|last> see $T
  @where_seen where did $i <|last> see $T

distance: |
  5* how $far $is $T $from_me
  2* how far <away|off> $is $T $from_me
  2* how far $is $T <away|off|located|situated|positioned> $from_me
  3* $tell how <$far|far away> $T <is|is|lies|stands|sits|might be> $from_me
  3* how <far|far away|distant> $am_i <|standing|now|currently|parked> from $T
  2* how <close|near> $am_i <|standing> to $T
  2* how <close|near|close by|nearby> $is $T <|to $me|to $here>
  $tell how <far|far away> $i_am from $T
  $tell how <close|near> <$i_am to $T|$T is|$T is to $me>
  2* how far <|is it|away is it> <|from $me|from $here> <to|until|till|over to|up to> $T
  how far is it <to $T from $here|between $me and $T>
  4* $what_is <the|the|$my> $span <to|to|from> $T <||from $here>
  3* $what_is the $span <from $me to $T|from $here to $T|between $me and $T|between $T and $me|of $T from $me|from $T to $me|of $T|between $here and $T|separating $me from $T>
  2* <|$my> $span <to|to|of|from|for> $T0 <||from $me>
  2* $T0 <|,|:|'s> <distance|range|how far|how far away|how close|distance from $me>
  $what_is $T_plain 's <distance|range> $from_me
  2* $many_units <|away|off|distant> $is $T <|away> $from_me
  2* $many_units <|is it|are there|are left|remain> <|from $me|from $here> <to|until> $T
  $many_units <|away> $am_i <|away> from $T
  $many_units <separate $me <from|and> $T|<|are|are there|lie|is it> between $me and $T>
  $tell $many_units <|away> <$T is $from_me|$i_am from $T|it is to $T>
  $T is <how far|how far away|how close|$many_units|$many_units away|at what distance|what distance> $from_me
  $i_am <how far|$many_units> <|away> from $T
  <at what|what> <distance|range> <is $T|does $T <lie|stand|sit>|$am_i from $T> <|at|away>
  how much <room|space|distance|floor|ground|clearance|of a gap> <is there|lies|is|$do_i have|is left> between $me and $T
  how much <distance|space|ground> separates $me <from|and> $T
  how <big|large|wide|long|great> is the <gap|distance> <between $me and $T|to $T|from $me to $T>
  2* $T_intro <how far is it|how far away is <it|that>|how far off is it|how close is it|how far $am_i from it|$what_is <its distance|the distance to it|the distance>|$many_units away is it|how close $am_i to it|how far|$tell how far <|away> it is|how far are they> $from_me
  <how far|$many_units|what distance> <would|do|must|will> $i <have to|need to|> <go|travel|move|drive|roll> <in a straight line|straight> to <reach|get to|touch|hit|bump into> $T
  <how far|$many_units> <before|until> $i <reach|hit|touch|get to|bump into> $T
  $unit_words <to|until|from $me to> $T0
  <how far|how close|how far away> $T0 <|from $me>
  how <far|$many_units_bare> <is|'s> the <closest|nearest> <point|edge|part|side|bit> of $T_plain $from_me
  $what_is the $span <|from $me> to the <closest|nearest> <point|edge|part|side> <of|on> $T_plain
  how <far|close> is the {thing [nearest $closest]} <thing|object|item> <|to $me|from $me>
  how long a <tape measure|cable|string|rope> would <reach|stretch> from $me to $T
  <how far|what distance|how much ground|$many_units> <would|do|must|will|does> $i <have to|need to|> <go|cover|travel|move|close> <to|before $i> <reach|get to|touch|be at> $T
  how much <clearance|room|space|floor|distance> <$do_i have|is there|is left|remains> <to|before|until|before $i <hit|reach>|up to|from> $T
  <$what_is|take|i 'd like> <a|an|your> <distance|range> <reading|measurement|estimate|figure|check> <on|to|for|of> $T
  <how far|$many_units> <out|back|removed|over|along> is $T $from_me
  is $T <far|far away|close|near> $from_me ? <how far|how far exactly|how close|give the distance|$many_units>
  <put a <number|figure> on|gauge|judge|quantify> <how far <|away> $T is|the $span to $T>
  how far <do you <think|reckon|estimate>|would you <say|guess>> <$T is $from_me|$i_am from $T|it is to $T>
  $what_is the $span from <the robot 's|your|my> <base|position|location|body|centre|current spot> to $T
  how far apart are <$me and $T|$T and $me|$T and i>
  <by|> <$many_units|how much|what distance> $am_i separated from $T
  the $span <to $T|from $me to $T|between $me and $T> <is what|is|would be|comes to|is how much|is $many_units>
  <$unit_words|distance> <between|separating> $me and $T
  <measure|measure the way|take a measurement|measure from $here> to $T
  <how far away|at what distance|$many_units away> would you <put|place> $T
  what would a <rangefinder|tape measure|laser measure|ruler> <read|show|say> <to|if aimed at|for the distance to> $T
between: |
  4* how <far|far away|distant> $is $T <|away> from $A
  2* how <close|near> $is $T to $A
  3* how far apart <are|are|is|do> $T and $A <|||stand|sit|placed|spaced>
  5* $what_is the $span <between $T and $A|between $T and $A|from $T to $A|of $T from $A|separating $T <and|from> $A>
  2* $span <between $T0 <and|&> $A0|from $T0 to $A0|$T0 to $A0|$T0 and $A0|of $T0 to $A0>
  $T0 <to|and|-> $A0 <|,|:> <distance|gap|how far|how far apart|separation|spacing>
  2* <how far|$many_units> <|is it> <from $T to $A|between $T and $A>
  2* $many_units <separate $T <from|and> $A|<|are there|are|lie|of space are there> between $T and $A|apart are $T and $A|<|away> is $T from $A>
  how much <room|space|distance|clearance|floor|of a gap> <is there|lies|is|is left|exists> between $T and $A
  <how much distance|what distance|how much space|what gap> <separates|divides|lies between> $T and $A
  how <big|large|wide|long|small> is the <gap|distance|space|separation> between $T and $A
  how <far|close|close together|near> are $T and $A <|from each other|to each other|from one another|apart|together>
  2* $tell <how far apart $T and $A <are|stand|sit>|how far $T <is|stands|sits|lies> from $A|how close $T is to $A|how far it is from $T to $A>
  <$T and $A are|$T and $A sit> <how far|$many_units> apart
  $T is <how far|$many_units> <|away> from $A
  <|take|consider|look at|see|there are|i mean|about> $T and $A <.|:|,|-> <how far apart are they|how far apart|$what_is the $span between <them|the two>|how close are they <|to each other>|how far is one from the other|$many_units apart are they>
  $T_intro <how far is it from $A|how close is it to $A|$what_is its distance <to|from> $A>
  <|starting|measured|measuring> from $A , how far <|away> is $T
  how far from $A <is $T|does $T <stand|sit|lie>>
  $what_is $T_plain 's distance <from|to> $A
  if <$i|someone> <measured|ran a tape|stretched a string|drew a line> from $T to $A , <how long would it be|what would it read|how far is that|what would $i get>
  <by|> <$many_units|how much|what distance> <is $T separated from $A|are $T and $A <separated|apart|spaced>>
  how far do $T and $A <stand|sit|lie> <apart|from each other|from one another>
  the $span <between $T and $A|from $T to $A> <is what|is|would be|is how much|is $many_units>
  how far <do you think|would you say> <$T is from $A|apart $T and $A are>
  <between $T and $A|from $T to $A> , <how far is it|how far|how much <space|room> is there|$what_is the $span|$many_units>
  $what_is the $span between the <closest|nearest> <points|edges> of $T and $A
  how much <space|room|clearance> <does $T leave to|does $T have from|is there from $T to> $A
  <i want to|i need to|we plan to> <run a <cable|wire|hose>|lay a <rug|cable>|hang a line|fit something|squeeze through> <from $T to $A|between $T and $A> <.|,> <how far apart are they|how far is that|$what_is the $span|how much room is there>

direction: |
  4* <where|where|whereabouts|where exactly> $is $T <||located|situated|at|now|to be found> $relative
  5* <where|which way|which side|in which direction|on which side|what direction|which side of $me> $is $T $relative $offer
  7* $is $T <||located|positioned|sitting|more|somewhere|standing> $options $relative
  2* <does|do> $T <lie|sit|stand|appear|fall> $options
  2* $T0 <:|,|-|?|> $options
  $T is <$options|where|which way|on which side|in which direction|where $offer>
  2* $options <:|,|-|?|.> <where is $T|which side is $T on|which way is $T|$T0|where would $i find $T|which is it for $T>
  2* <which|what> <side|side of $me|direction|way|quadrant> $is $T <|on|in|located on> $relative $maybe_offer
  2* <in|on|to> <which|what> <direction|side|quadrant|side of $me> <is $T|does $T <lie|sit|stand>|<would|will|can|do> $i <find|see> $T> $maybe_offer
  2* $tell <where|which way|which side|in which direction|on which side> $T <is|lies|is located|is on|sits> $relative $maybe_offer
  2* <$tell|say|state|decide|indicate> <whether|if> $T <is|lies|sits> $options
  2* $what_is the <direction|relative direction|position|location|relative position|side> <of|to> $T $relative $maybe_offer
  <direction|location|position|side|which way|where|which side> <of|to|> $T0 $maybe_offer
  $T0 <|,|:|'s> <direction|location|position|where|which side|which way> $maybe_offer
  3* $T_intro <where is it|which side is it on|which way is it|which way|what direction is it in|where are they|which side of $me is it on|where can $i find it> $relative $maybe_offer
  2* $T_intro <is it|is that|are they|would it be|should $i look|does it lie> $options
  2* <should|do|would|must> $i <|have to|need to> <turn|look|go|head> $bare_options <to <face|see|find|reach|get to|look at>|for|towards> $T
  2* <which way|which direction|what direction|where> <should|do|would|must> $i <|have to|need to> <turn|look|go|head> <to <face|see|find|reach|get to>|for|if $i want to $errand> $T $maybe_offer
  to <face|see|find|reach|get to> $T , <which way <do|should> $i <turn|look|go> $maybe_offer|<do|should> $i <turn|look|go> $bare_options>
  <would|will|do|can> $i <find|have|see> $T $options
  where <can|would|do|will> $i find $T $maybe_offer
  <locate|point $me <to|towards>|point to|place|classify the position of|describe where to find> $T $relative $maybe_offer
  which <of|one of> $bare_options <best describes|describes|fits|gives> <where $T is|the position of $T|the direction of $T>
  <choose|pick|select> <|from|one of|between> $bare_options <:|.|,> <where is $T|which way is $T>
  3* $is $T <|located> <|to|to the|on the> $bare_options <of|side of|of> $A
  $is $T <in [option front] of or [option behind]|[option behind] or in [option front] of> $A
  $is $T <to the [option left] of $A or <|to> <the|its> [option right] <|of it>|[option right] of $A or [option left] <|of it>|in [option front] of $A or [option behind] it>
  2* $is $T <to|on|at> $A_plain 's $bare_options
  2* <where|which way|in which direction> $is $T <relative to|with respect to|in relation to|compared to|from> $A $maybe_offer
  <on|to|> which side of $A <is $T|does $T <lie|sit|stand>> <|on> $maybe_offer
  <relative to|with respect to|compared with> $A , <where is $T $maybe_offer|is $T $options>
  <which way|what direction|which direction> <to|is it to|for|toward> $T $maybe_offer
  <$what_is the|> <bearing|heading|whereabouts|placement|quadrant> <of|to> $T $offer
  $am_i [option facing] $T <,|> or is it <[option behind] $me|[option behind] $me , $left_right <,|> or $left_right>
  <$tell|name|give|state> the <side|direction|quadrant> <$T is <on|in>|in which $T lies|where $T is> $maybe_offer
  which of <$bare_options is $T|these is $T $offer|the four <sides|directions> is $T <on|in> $maybe_offer>
  where <do you <think|reckon>|would you say> $T is $relative $maybe_offer
  where would $i <have to|need to|> <look|turn|point> <to see|to find|for> $T $maybe_offer
  <on which hand|which hand side|where about> is $T $maybe_offer
  is there {thing a $name} $options
  where <in relation to $me|relative to $me|around $me|from $here> <is $T|does $T <sit|stand|lie>> $maybe_offer
  how is $T <positioned|placed|located|situated> <relative to|with respect to> <$me|$me|$A> $maybe_offer
relative: |
  7*
  2* from $me
  <relative to|with respect to|in relation to|compared to> <$me|$my position|$my heading|$here>
  from $here
offer: |
  5* <:|,|-|?|.|> $options
  ( $bare_options )
  <?|.|,> <answer|answer with|reply|reply with|say|choose from|options :|pick one :|one of|choices :|choose one of|is it|just say|use|either> $bare_options
maybe_offer: <|$offer>

nearest: |
  6* $which <is|is|'s|one is|would be|lies|stands|sits> $closer $to_whom $colon $T_or
  4* $is $T_or $closer $to_whom
  2* $am_i <|standing> <closer|nearer|closest|nearest> to <$T_or|$T or to $T>
  $is $A <|located|standing> <closer|nearer> <to $T_or|to $T or to $T|$T_or>
  3* <of|out of|between|among|from|given|comparing|considering> $T_and <,|,|:|> <$which <is|'s|one is|lies> $closer $to_whom|which $am_i <closer|nearer|closest> to|$name_it the $closer_adjective <|one>>
  3* which <of|out of|one of|among> $T_and <is|lies|stands> $closer $to_whom
  2* which of <|these|these objects|the following|these two objects|these things|the two> ( $T_bare_list ) is $closer $to_whom
  2* which of <these|these objects|the following|these two|these items|the two|them|those> is $closer $to_whom $colon <$T_or|$T_bare_list>
  which <of these|of the following|of these objects|one|of the options|option> is $closer $to_whom
  3* $T_versus <,|:|-|?|.> <$which <is|'s|one is> $closer $to_whom|$closer|which $am_i <closer|nearer> to|$which_first>
  2* <closer|nearer|closest|nearest> <|one|object> $to_whom <:|,|-|?|of|> $T_versus
  3* $which_first $colon $T_or
  <would|will|do> $i <reach|get to|hit|come to|bump into|arrive at> $T_or <first|sooner>
  2* $tell <which is $closer $to_whom $colon $T_or|<whether|if> $T_or is $closer $to_whom|which of $T_and is $closer $to_whom|<whether|if> $i_am <closer|nearer> to $T_or>
  2* $name_it <the $closer_adjective <|one|object|thing|of the two|of these> $to_whom $colon $T_or|whichever is $closer $to_whom $colon $T_or|the $closer_adjective of $T_and>
  $what_is the $closer_adjective <|one|object|thing|item> $to_whom <:|,|out of|among|of> $T_or
  which $am_i <|standing> <closer|nearer|closest|nearest> to $colon $T_or
  $which <has the <shorter|smaller|least|shortest> distance <to|from> <$me|$A>|is <less far|less distant|a shorter distance|the shortest distance> <|away> $from_me> $colon $T_or
  2* $T_pair_intro <which is $closer $to_whom|which one is $closer $to_whom|which of <them|the two|those> is $closer $to_whom|$which_first>
  is it <closer|nearer|a shorter distance|shorter> <|from $here> to $T or to $T
  <what|which> is $closer $to_whom <between|out of|among> $T_and
  is $T <closer|nearer> <|to $me> than $T <,|> or <the other way <round|around>|vice versa|the reverse>
  is it $T_or <that is|that 's|which is> $closer $to_whom
  <$which|who> <is|'s> <the shorter <trip|walk|hop|drive|way>|the least far|less far away|fewer meters away|quicker to reach|at the smaller distance|closer at hand> $colon $T_or
  <of|out of|between> $T_and , the $closer_adjective <|one> is <which|what|>
  <$what_is|who is|who 's> $closer $to_whom $colon $T_or
  <which|what> <do you think|would you say|do you reckon> is $closer $to_whom $colon $T_or
  <going|heading|driving|walking> <straight|directly> <|there|for each> , $which_first $colon $T_or
  <what|which> comes first <|from $here> $colon $T_or
  compare <the distances to|how far away> $T_and <.|:|,|and say> which is $closer
  is $T <closer|nearer> <|to $me> <,|> or <is|is it|> $T
  of <these two|the two|these|the pair> , which is $closer $to_whom <:|,|-> <$T_or|$T_plain , $T_plain>
  3* $which <is|is|'s|sits|stands|lies> <nearer|nearest|nearer|closest> $A_plain <,|,|:> $T_or
  <which of $T_and|$T_or , which> is <nearer|nearest> $A_plain
  if $i <set off|started|left|headed out> <|now|from $here> , <$which_first $colon $T_or|would $i <reach|get to> $T_or first>
which_first: <which|which one|what> <would|will|do|could|can> $i <reach|get to|come to|hit|bump into|arrive at|touch> <first|sooner|soonest>
farthest: |
  6* $which <is|is|'s|one is|lies|stands> $farther $from_whom $colon $T_or
  3* $is $T_or $farther $from_whom
  2* $am_i <farther|further|farthest|further away> from <$T_or|$T or from $T>
  $is $A <farther|further> <|away> from $T_or
  3* <of|out of|between|among|given> $T_and <,|:|> <$which <is|'s|one is> $farther $from_whom|which $am_i <farther|further|furthest> from>
  3* which <of|out of|among> $T_and <is|lies> $farther $from_whom
  which of <|these|these objects|these two objects> ( $T_bare_list ) is $farther $from_whom
  which of <these|these objects|the following|the two> is $farther $from_whom <|$colon $T_or|$colon $T_or>
  2* $T_versus <,|:|-|?> <$which <is|'s> $farther $from_whom|$farther>
  <farther|further|farthest|furthest> <|away> $from_whom <:|,|-|> $T_versus
  $which <would|will> $i <reach|get to> <last|later> $colon $T_or
  $tell <which is $farther $from_whom $colon $T_or|<whether|if> $T_or is $farther $from_whom>
  $name_it <the <farther|farthest|furthest|more distant> <|one|object> $from_whom $colon $T_or|whichever is $farther $from_whom $colon $T_or>
  $which <has the <longer|greater|largest> distance from <$me|$A>|is <less close|a longer way off|the greater distance away>> $colon $T_or
  $T_pair_intro which <|one|of them> is $farther $from_whom
  is it $T_or that is $farther $from_whom
  $which is <the longer <trip|walk|way>|at the greater distance|the least close|more meters away> $colon $T_or
  $what_is the <farther|farthest|furthest|more distant> of $T_and
which: <which|which|which|what|which object|which thing|which item>
name_it: <name|pick|choose|select|identify|tell me|give me|say|find|state>
closer: <closer|closer|nearer|nearer|closest|nearest|the closest|the nearest|the closer one|the nearer|closer by|nearer at hand|more close>
closer_adjective: <closer|nearer|closest|nearest>
farther: <farther|further|farthest|furthest|farther away|further away|the farthest|the furthest|more distant|most distant|further off|farthest away|more remote>
to_whom: <|||to $me|to $me|to $me|to $here|from $here|$me|to $A|to $A|to $A>
from_whom: <||from $me|from $me|from $here|from $A|from $A>
colon: <,|,|,|:|:|-|?|>

count: |
  6* how many $Ts <are there|are there|are|can $i see|do $i see|have $i <seen|found|spotted|detected|observed|noticed|counted|come across>|did $i <see|find|spot|count|pass>|$do_i have|exist|appear|are present|can $i <find|count|spot|make out>|do $i <count|know of|remember>|are visible|can be <seen|found>|were seen|have $i got|> $count_tail
  5* how many $Ts <are|are|are there|can $i see|do $i see|$do_i have|sit|stand|lie|are <located|placed|sitting|standing|lying|hanging>|> $Q
  how many $Ts $Q <are there|can $i see|do $i count|have $i seen>
  3* <count|count|count up|tally|tally up|total up|add up|enumerate|go ahead and count> <the|the|all the|all|all of the|> $Ts <$count_tail|$Q|$i <|can> see|$i have seen|for me|that are $Q>
  <count|tally> <every|each> {thing $name} <$count_tail|$Q>
  3* $what_is <the|the|the total|the overall|your> <number|number|count|tally|quantity|total|amount|headcount|sum> <of|of|of the|for> $Ts <$count_tail|$Q|$i have seen>
  2* <number of|count of|total|total number of|no . of|# of|quantity of|num|count :|amount of> $Ts <$count_tail|$Q>
  <{thing $name}|$Ts> <count|total|tally|quantity|, how many|: how many|- number> <||$R>
  3* <$tell|count|say> how many $Ts <there are|$i <|can> see|$i have <|seen|found>|exist|$i count> <$count_tail|$Q>
  <$tell|count> how many $Ts are $Q
  <give me|get me|i need|i want|do|make|take|can i get|i 'd like|report> a <count|tally|head count|total> <of|on|for> <|the> $Ts <$count_tail|$Q>
  2* $Q_front <,|> <how many $Ts <are there|can $i see|$do_i have|>|count the $Ts>
  how many $Ts does {thing [room <this|the> room]} <have|contain|hold>
  {thing [room <this|the> room]} <has|contains|holds> how many $Ts
  <there are|$i see|$i have seen> how many $Ts <$count_tail|$Q>
  <i need|i 'm looking for|we need|i 'm counting|let 's talk about|about the|think of the|i 'm interested in the|look for|look at the> $Ts <.|,|:|-> how many <|of them|of those> <are there|can $i see|$do_i have|are $Q|> <|$R>
  how many $Ts <does {thing $landmark} have {thing [on on]} it|{thing [near surround]} {thing $landmark}>
  how many <instances|examples> of <$Ts|{thing $name}> <are there|have $i seen> $count_tail
  how many <things|objects|items> are <|there> $Q
  what number of $Ts <are there|is there|do $i see> $count_tail
  <are there any|do $i see any> $Ts <|$R> <, and if so|? if so ,|and|?> how many
  <inventory|take stock of|number|total|do a count of|put a number on|run a count on|sum up> the $Ts $count_tail
  how many <of the|of those|of these> $Ts <are there|can $i see|$do_i have> $count_tail
  how many $Ts <do you <think|reckon>|would you say> <there are|$i have|are $Q> $count_tail
  how many $Ts <did $i <pick up|register|identify|get>|have $i <picked up|identified|logged>|turned up|showed up|came up|have shown up|did $i <map|record|log|detect>|are known|are on $my map|were there|were found|have been <seen|detected>> $count_tail
  $what_is <the|your> {thing $name} <count|tally|total> <$count_tail|$Q>
  the <number|count> of $Ts <|$R|$Q> <is what|is|is how many|comes to>
  <|can you|could you> <tot up|count off|reckon up|add together> the $Ts $count_tail
  howmany $Ts <|are there> $count_tail
count_tail: |
  4*
  5* $R
  2* <in total|altogether|in all|all together|overall|all told|so far|total>
  <in total|altogether> $R
  $R <in total|altogether>
  2* $anywhere

exists: |
  7* <is there|is there|are there|there 's|isthere> $a_T $exists_tail
  4* <is there|are there> $a_T <|anywhere|somewhere|located|standing|sitting|hanging|lying> $Q
  4* <do|can|did|could> $i <see|spot|find|detect|notice|observe|make out|come across|encounter|recall seeing|remember seeing|know of|happen to see|catch sight of|pass> <$a_T|$a_T|$T_plain> <$exists_tail|$exists_tail|$Q>
  3* <have you|have i|have we|has the robot> <|ever|already> <seen|spotted|found|noticed|detected|observed|come across|encountered|run into|laid eyes on|got> <$a_T|$a_T|$T_plain> <$exists_tail|$exists_tail|$Q>
  2* $do_i have $a_T <$exists_tail|$Q>
  2* does {thing [room <this|the> <room|room|space|place|area>]} <have|contain|include|hold|feature|come with> $a_T <|||in it|anywhere|at all>
  <has {thing [room <this|the> room]} got|is {thing [room <this|the> room]} <equipped|furnished|fitted> with> $a_T
  3* <any|any|got a|got any|seen a|seen any|see any|see a|spot any|any sign of a|any trace of a|any chance there 's a|presence of a> <{thing $name}|$Ts> <$exists_tail|$Q>
  <{thing $name}|$Ts|$a_T> <$R|$R|present|present $R|anywhere|around|seen|exists|$Q_side|, yes or no|: present or not|: is there one>
  2* <is|are> <$a_T|$a_T|$T_plain> <present|around|anywhere|visible|to be found|among the things $i have seen|somewhere|anywhere to be seen|there> <|$R>
  <is|are> <$a_T|$T_plain> $R
  7* $is <$T_plain|$T_plain|$T_plain|$a_T> <||||located|somewhere|sitting|standing|hanging|lying|placed> $Q_flat
  does <$T_plain|$a_T> <lie|sit|stand|hang|rest> $Q_flat
  does $a_T exist <$exists_tail|$Q>
  3* $whether <there is|there 's|there are|$i <|can> see|$i have seen|$i have> $a_T <$exists_tail|$Q>
  $whether <$a_T is <present|around|$R>|$T_plain is $Q_flat|{thing [room <this|the> room]} <has|contains> $a_T>
  2* <i need|i 'm looking for|i want|we could use|i 'm after|i 'm searching for|i 'm trying to find|i could do with|someone asked for> $a_T <.|,|-|;> <is there one|are there any|have $i seen <one|any|it>|do $i see one|can $i find one|$do_i have one|got one|seen one> <$exists_tail|$exists_tail|$Q>
  2* $Q_front <,|> <is there|are there|do $i see|can $i see> $a_T
  2* <is there|do $i see|is|can $i see> <anything|something|any object|an object> $Q
  does {thing $landmark} have <$a_T|anything> {thing <[on on]|[on on] top of|[under under]|[near next] to|[above above]|[near beside]|[side behind]>} it
  <would|will|could|might> $i <find|be able to find> $a_T <$exists_tail|$Q>
  <can|could> $a_T be <found|seen> <$exists_tail|$Q>
  <has|was> $a_T <|been> <seen|spotted|detected|observed> $exists_tail
  <there is|there 's> $a_T <$R|$Q> <, right|, correct|, isn't there|, true or false|, yes or no|. is that true>
  <is it true that|true or false :|yes or no :|confirm that|am i right that|verify that> <there is $a_T <$R|$Q>|$T_plain is $Q_flat>
  <is there|are there|do $i see> at least one {thing $name} <$exists_tail|$Q>
  $am_i {thing <[side facing]>} <$T_plain|$a_T>
  <is there|would there be|might there be|does there happen to be|do you think there is|is there such a thing as> $a_T $exists_tail
  <has|did> $a_T <shown up|show up|turn up|turned up|appear|appeared|come up> <$exists_tail|while $i looked around|in $my scan>
  <$am_i aware of|do $i <own|possess|know about>|have $i <mapped|recorded|logged|any record of>> $a_T $exists_tail
  <is|are> $a_T <part of|among|one of> <the furniture|the furnishings|the objects|the things> <|$R|$i <saw|have seen>>
  <would you say|do you think|do you reckon|any chance|is it the case that> <there is|there 's|there are|$i have> $a_T <$exists_tail|$Q>
  <any|got a|got any|seen a|seen any|see a|have a|is there a> {thing $name} <||in sight|anywhere in sight|at hand|to be seen|kicking about|on the premises>
  <is|are> $T_plain <|located|sitting|lying> {thing $relation $landmark}
  {thing $name} <$R|present|anywhere|around> ?
  is {thing [room <this|the> room]} home to $a_T
  <i don't suppose|don't suppose|i guess|i take it|i assume> <$i have seen|you 've seen|there is|there 's> $a_T $exists_tail
whether: <$tell|check|see|find out|confirm|verify|say|look and see|determine|can you check|i wonder> <if|whether>
exists_tail: |
  3*
  5* $R
  3* $anywhere
  <anywhere|somewhere> $R
  $R <somewhere|anywhere|at all|or not>
  <at all|or not|by any chance|so far|yet|at any point|before|present>
anywhere: <anywhere|around|somewhere|about|around here|anywhere around|anywhere around here|around $me|in $my surroundings|in the scene|in the environment|on $my map|in $my memory|out there|lying around|while looking around|anywhere at all|round here|in the video>

what: |
  6* $what_thing <is|is|'s|is there|lies|sits|stands|is located|do $i see|can $i see|$do_i have|have $i got|would $i find|is sitting|is standing|is placed|can be found|hangs|is lying|> $Q_what
  2* $tell <what|which object|what thing> <is|'s|lies|sits|$i <|can> see|$i have|there is> $Q_what
  2* <name|identify|tell me|give me|what is|what 's|report|state|say> <the|the|an|one> <object|thing|item> <|that is|that 's|which is|located|sitting|$i see> $Q_what
  <name|identify|list> <what is|what 's|whatever is|something> $Q_what
  <object|thing|item|what|what 's that|what is that|what 's that thing|what is it that is> $Q_what
  2* <$Q_side|$Q_front_landmark> <,|:|> <what is there|what do $i see|what 's there|is what|there is what|what can $i see|what object is there>
  <look|looking|if $i look|when $i look|glance> <|to the|to $my> {thing [side <left|right>]} <,|.|:|and> <what is there|what do $i see|what 's there|tell me what you see|name what is there>
  <look|looking|if $i look> {thing <[side ahead]|straight [side ahead]|[side behind] $me|[side forward]>} <,|.> what <is there|do $i see>
  3* <$what_is|name|identify|which is> the {thing $pick} <thing|object|item> <||to $me|to $me|from $me|$Q_side|$R|around|$i can see>
  2* $what_thing <is|'s|lies|is located|stands> <|the> {thing [nearest <closest|nearest>]} <|to $me|to $me|to $here|$Q_side|to {thing $landmark}|to {thing $landmark}>
  $what_thing <is|'s> <|the> {thing [farthest <farthest|furthest>]} <|away> <|from $me|from {thing $landmark}>
  <$what_is|name> the {thing [nearest $closest]} <thing|object|item> to {thing $landmark}
  {thing $pick} <thing|object|item> <|to $me|$Q_side>
  <what|which object> $am_i <{thing [nearest <closest|nearest>]} to|{thing [side facing]}|{thing [near next]} to>
  what does {thing $landmark} have {thing <[on on]|[under under]|[near next] to|[on on] top of>} it
  what is {thing $landmark} {thing <[near next] to|[near beside]|[near near]|[nearest closest] to>}
  <i see|look at|consider|there 's|find> {thing $landmark} <.|,|-> what <is|'s> {thing <[on on]|[under under]|[near next] to|[side behind]|[above above]|to the [side left] of|to the [side right] of>} it
  what 's the {thing [nearest first]} <thing|object> <|$i see|$i would find> $Q_side
  <anything|is anything|is there anything> $Q_side <?|,> <name it|what is it|what|if so , what>
  what <hangs|is hanging|is mounted|rests|is resting|is kept|has been placed|is parked> {thing $relation $deep_landmark}
  what <would|will|do> $i <see|find> <if $i <look|looked|glance>|looking> <|to the|to $my> {thing [side <left|right>]}
  $Q_side <is|lies|stands> <what|which object>
  what <do you think|would you say> is $Q_what
  what <is|'s> <the|that> <thing|object> $Q_side <called|known as|>
  what do you call the <thing|object> $Q_what
what_thing: <what|what|what|what|what object|which object|what thing|which thing|what item|which item|what objects|what things|what kind of object|what exactly>

size: |
  5* how <big|large|long> $is $T $size_note
  2* $tell how <big|large|long> $T <is|measures> $size_note
  4* $what_is the <size|length|overall size|overall length|full length|total length|maximum length|extent|max dimension> of $T $size_note
  4* <$what_is|how long is|how big is|how large is|$many_units is> the $longest_side of $T
  2* <$what_is|how long is|how big is|$many_units is> $T_plain <'s $longest_side|'s $longest_side|along its $longest_side|on its $longest_side>
  $what_is $T_plain 's <size|length>
  $what_is the <length|size|measure|measurement> of <the $longest_side of $T|$T_plain 's $longest_side>
  2* <size|length|$longest_side> <of|of|for|:|> $T0
  2* $T0 <|,|:|'s|-> <size|length|$longest_side|how big|how long>
  2* $many_units <long|in length|big> $is $T $size_note
  <what|how much|$many_units> does $T measure <$longest_note|$longest_note|in length>
  $many_units is $T <$longest_note|long>
  what <size|length> $is $T
  $T <is|measures> <how long|how big|$many_units long|what size>
  2* $T_intro <how <big|large|long> is <it|that>|$what_is its <size|length|$longest_side>|how long is its $longest_side|what size is it|$many_units long is it> $size_note
  <measure|size up> $T $longest_note
  $longest_note , how <long|big|large> is $T
  <$what_is|which is> the <biggest|largest|longest|greatest> of $T_plain 's <|three> <dimensions|sides|measurements>
  <how far|$many_units> does $T <span|stretch|extend|run> $longest_note
  the <$longest_side|length|size> of $T <is what|is|measures what|is how long|is $many_units>
  how <big|long|large> <do you think|would you say> $T is $size_note
  <what|how much|$many_units> does <the $longest_side of $T|$T_plain 's $longest_side> <measure|come to>
  $T0 <,|:|-> $longest_side
longest_side: <longest|longest|longest|largest|biggest|greatest|maximum|long> <side|side|dimension|dimension|edge|extent|axis|measurement|span>
longest_note: <along its $longest_side|on its $longest_side|at its longest|from end to end|end to end|lengthwise|at its largest|across its $longest_side|at its longest point|going by its $longest_side|( $longest_side )|the long way>
size_note: <|||||$longest_note|, $longest_note|overall|, $longest_side>
width: |
  5* how <wide|wide|broad> $is $T <|||across|from side to side|at its widest|from left to right>
  2* $tell how <wide|broad> $T is
  4* $what_is the <width|width|breadth|overall width> of $T
  $what_is $T_plain 's <width|breadth>
  2* <width|breadth> <of|of|for|:|> $T0
  $T0 <|,|:|'s> <width|how wide>
  2* $many_units <wide|across|in width> $is $T
  <what|how much|$many_units> does $T measure <across|from side to side|in width|widthwise>
  <how far across|what width> is $T
  $T is <how wide|$many_units wide>
  2* $T_intro <how wide is <it|that>|$what_is its width|$many_units wide is it>
  how wide <do you think|would you say> $T is
  the width of $T <is what|is|is $many_units>
  <$what_is the side-to-side <size|measurement> of|how big , side to side , is> $T
height: |
  6* how <tall|tall|tall|high> $is $T $height_note
  2* $tell how <tall|tall|high> $T <is|stands> $height_note
  4* $what_is the <height|height|overall height|total height|full height|vertical size|vertical extent|own height> of $T $height_note
  2* $what_is $T_plain 's <height|vertical extent> $height_note
  2* height <of|of|for|:|> $T0
  2* $T0 <|,|:|'s|-> <height|how tall>
  2* $many_units <tall|high|in height> <$is $T|does $T stand>
  <what|how much|$many_units> does $T measure <vertically|from top to bottom|in height|from base to top>
  <how <tall|high> does $T stand|what height is $T|what height does $T have>
  $T <is|stands> <how tall|$many_units <tall|high>>
  2* $T_intro <how tall is <it|that>|$what_is its height|$many_units tall is it|how tall does it stand|how tall> $height_note
  <from top to bottom|top to bottom|vertically|from its base to its top|bottom to top> , <how <tall|big|high> is|$many_units is> $T
  how <tall|high> <do you <think|reckon>|would you say> $T <is|stands>
  <$many_units|how far is it|$what_is the distance> from the <bottom|base|foot> of $T to its top
  the height of $T <is what|is|comes to|is $many_units>
  how <big|large|long> is $T <vertically|from top to bottom|in height|heightwise>
  $what_is the <vertical dimension|top-to-bottom size|stature|tallness|vertical measurement> of $T
height_note: <|||||||from top to bottom|, top to bottom|itself|from its base to its top|overall|, base to top>
top: |
  4* how <high|high up|far up> is <$top_of|$top_of|$T_plain 's $top_part> <|$off_floor|$off_floor>
  3* <how high|how far|how high up|$many_units|at what height> $off_floor is <$top_of|$top_of|$T|$T_plain 's $top_part>
  3* <how high|how far|$many_units|how high up> is <$top_of|$T> $off_floor
  2* $what_is the <height|elevation|level> of <$top_of <|$off_floor>|$T $off_floor|$T_plain 's $top_part>
  <at what|what> <height|level|elevation> is <$top_of|$T_plain 's $top_part>
  <how high|how high up|how far up|to what height> does $T <reach|go|come|rise|extend> <|$off_floor>
  <how high up|at what height|at what elevation> is $T <|mounted|hung|placed>
  $tell how <high|far> <$top_of is <|$off_floor>|$off_floor $top_of is|$T is $off_floor>
  <height of|elevation of|height of the> <top of $T0 <|$off_floor>|$T0 $off_floor>
  $T0 <|,|:|'s> <top height|height $off_floor|surface height|elevation|top $off_floor>
  $T_intro how <high is its $top_part <|$off_floor>|<high|far> <$off_floor is it|is it $off_floor>|high up is it>
  <$what_is the distance|how far is it|$many_units> from the <floor|ground> <|up> to $top_of
  <measured from the floor|from the ground|from floor level> , how high is <$top_of|$T>
  how <high|far> $off_floor does <$top_of|$T> <sit|stand|reach|lie|hang>
  how high is $T_plain <top|surface> $off_floor
top_of: the $top_part of $T
top_part: <top|top|top|top surface|surface|upper edge|highest point|top edge|upper surface>
off_floor: <above|off|from|over|up from> <the floor|the ground|floor level|ground level|the floor>

when_seen: |
  4* <when|when|at what time|how long ago|what time|how recently|how many <seconds|minutes> ago> did $i <last $see $T|$see $T last|$see $T|most recently $see $T|$see $T for the last time|last $see $a_T>
  3* <when|how long ago|at what time|how recently> <was|were> $T <last $seen|$seen last|most recently $seen|$seen|last in view|last visible|last in sight>
  2* <when|what> <was|is|'s> the <last|most recent|latest> time <|that> <$i $saw $T|$T was $seen>
  2* <how long|how much time|how many seconds|how many minutes> <has it been|is it|has passed|have passed|has gone by|> since <$i <|last> $saw $T|$T was <|last> $seen>
  $tell <when|how long ago> <$i <|last> $saw $T|$T was last $seen>
  <last time $i $saw|time since $i $saw|time of last sighting of|when last seen :|last seen time for|time since last seeing> $T0
  $T0 <,|:|-|> <last seen when|when last seen|last seen time|time last seen|when did $i last see it>
  2* $T_intro <when did $i <last $see it|$see it last|$see them last>|when was it last $seen|how long ago did $i $see it|how long since $i $saw it>
  <when was|$what_is the time of|how old is|how recent is> <$my|the> <last|latest|most recent> <sighting|observation|detection|glimpse|view> of $T
  <do you remember|do you recall> when $i <|last> $saw $T
  <when was the last time|how long has it been since|how long since> $T was <in view|in sight|visible|on camera|in frame>
  when 'd $i <|last> $see $T
  <when|how long ago> did $T last <appear|show up|come into view>
  $i last $saw $T <when|how long ago>
where_seen: |
  4* <where|where|whereabouts|in what place|at what spot|in which direction> did $i <last $see $T|$see $T last|$see $T|most recently $see $T|last $see $a_T>
  3* where <was|were> $T <last $seen|$seen last|most recently $seen|$seen|last|when $i <|last> $saw it|the last time $i <$saw it|looked>|last time>
  where <was|is> the last <place|spot|location> <|that|where> <$i $saw $T|$T was $seen>
  2* <$what_is the|> <last known|last seen|most recent|last observed|latest> <location|position|place|whereabouts|spot> <of|for> $T
  2* <$tell|do you remember|do you recall|remind me> where <$i <|last> $saw $T|$T was <last $seen|last>>
  $T0 <,|:|-|> <last seen where|where last seen|last known location|last position|'s last known position>
  2* $T_intro <where did $i <last $see it|$see it last|$see them last|$see it>|where was it last <|$seen>|where were they last $seen>
  where <have $i $seen $T|was $my last sighting of $T>
  <where 'd $i <|last> $see $T|where did $T last <appear|show up>|$i last $saw $T where>
  <what was|what 's|what is> $T_plain 's last <|known|seen> <position|location>
see: <see|see|see|see|spot|notice|observe|detect|come across|catch sight of|glimpse|lay eyes on>
saw: <saw|saw|saw|spotted|noticed|observed|detected|came across>
seen: <seen|seen|seen|spotted|noticed|observed|detected|sighted>

# The forms of VSI-Bench and SPBench.
benchmark: |
  @count how many {thing $name} <are $R|appear> ?
  @size what is the length of the longest dimension ( length , width , or height ) of $T , measured in $unit ?
  @distance measuring from the closest point of each object , what is the <|direct> distance between $T and $A ( in $unit ) ?
  2* @nearest measuring from the closest point of each object , which of these <objects|two objects> ( $T_bare_list ) is <the closest|closer> to $A ?
  3* @direction if i am standing by {standing $the} and facing {facing $the} , is $T to my $bare_options ? $definition <|?>
  @direction if i am standing by {standing $the} and facing {facing $the} , is $T to the [option left] or the [option right] of $A ?
  @direction from the camera 's perspective , is $T to $A_plain 's $bare_options ?
definition: |
  the directions refer to the quadrants of a cartesian plane ( if i am standing at the origin and facing along the positive y-axis ) .
  an object is to my back if i would have to turn at least 135 degrees in order to face it .
